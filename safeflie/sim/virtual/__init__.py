"""The simulated Crazyflie behind its real protocols: CRTP on loopback UDP, and a NatNet server.

Nothing here shares code with `safeflie.hardware`, so that a sign or unit error cannot cancel out.
"""
