"""A flight with its operator, processes and log, as the terminal and the window share it. No Qt."""
