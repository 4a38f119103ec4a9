"""Fly a learned controller on a Crazyflie behind a model predictive safety filter."""

__version__ = "0.1.0"
