"""Training on one drone as it flies: a mission on the tick, and a learner in another process."""
