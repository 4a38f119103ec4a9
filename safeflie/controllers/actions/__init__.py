"""What a controller may output, and the acceleration and yaw rate that each kind of action proposes."""
