"""Safety filters, their tubes and objectives, the state estimator and model identification."""
