"""Fit a response to stretches of flight, and bound its errors."""
