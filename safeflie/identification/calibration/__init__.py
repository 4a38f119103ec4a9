"""The flights that measure a drone."""
