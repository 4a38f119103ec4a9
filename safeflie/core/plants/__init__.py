"""Nonlinear plants for the nonlinear filter, one to a file."""
