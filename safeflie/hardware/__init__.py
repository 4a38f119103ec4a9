"""The real drone: radio, ROS and motion capture, with every unit and sign conversion."""
