"""The tick, its supervisor, and the loops that run it."""
