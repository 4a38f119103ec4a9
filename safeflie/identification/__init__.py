"""From flights to a model and its error bound."""
