"""Value types, protocols, config and models that every other package shares."""
