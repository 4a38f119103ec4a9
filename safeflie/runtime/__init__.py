"""Processes, their scheduling, and the memory that they share."""
