"""Learning through the filter, in simulation and on the drone, and the studies built on it."""
