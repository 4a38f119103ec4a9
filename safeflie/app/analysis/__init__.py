"""What the windows and the report show of flights, without Qt."""
