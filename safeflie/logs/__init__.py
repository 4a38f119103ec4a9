"""Write, read, import and export flight logs."""
