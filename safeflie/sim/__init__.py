"""The simulated Crazyflie: firmware, physics, and the imperfections of a lab."""
