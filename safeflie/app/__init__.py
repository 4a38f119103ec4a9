"""What users meet: the command line, the operator window and the log viewer."""
