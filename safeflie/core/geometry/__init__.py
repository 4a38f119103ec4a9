"""Where the drone may be, what it may be told, and its attitude."""
