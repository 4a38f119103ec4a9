"""What a flight records, and its figures."""
