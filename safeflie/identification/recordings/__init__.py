"""From recorded flights to clean stretches at the loop's rate."""
