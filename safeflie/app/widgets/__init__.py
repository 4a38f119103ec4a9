"""Qt pieces that the operator window and the viewer share."""
