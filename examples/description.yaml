# What a network from elsewhere observes and outputs, for `safeflie import-policy`. See docs/policies.md.
rate: 50
observation:
  - position_error
  - {name: velocity, scale: 2}
  - {name: attitude, axes: xy}
action: roll-pitch-thrust
action_scale: [0.3, 0.3, 0.5]
action_offset: [0, 0, 1]
activation: tanh
