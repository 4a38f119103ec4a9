"""Controllers that propose accelerations: PID, LQR, neural policies and users' own."""
