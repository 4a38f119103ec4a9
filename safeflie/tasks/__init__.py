"""What a controller is asked to do: references, and the tasks made of them."""
