"""The robust nonlinear filter. `filter.NonlinearFilter` is the way in."""
