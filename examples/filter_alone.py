"""The filter in a loop of your own. The controller rams a corner; the estimate stands in for your drone."""

import numpy as np

import safeflie

config = safeflie.load_config()
safety = safeflie.SafetyFilter(safeflie.model_for(config), config.free_space())
position = np.array(config.arena.centre)
for _ in range(250):
    position, velocity = safety.observe(position)
    acceleration, status = safety.certify([20.0, 20.0, 20.0])
    position = position + velocity / config.rate  # your drone goes here: send it safety.command(yaw)
print(status.name, "at", position.round(3), "in a box that ends at", config.arena.max)
