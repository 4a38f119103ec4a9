"""The Crazyflie as the loop sees it: airframes, commands, the backend protocol and the model."""
