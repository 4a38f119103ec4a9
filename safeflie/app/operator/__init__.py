"""The operator window. It draws a FlightProcess and forwards clicks to it."""
