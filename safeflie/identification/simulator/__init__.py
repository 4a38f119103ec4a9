"""The simulator's own model."""
