"""Learning through the filter, in simulation and on the drone."""
