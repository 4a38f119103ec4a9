"""Safety filters and their objectives."""
