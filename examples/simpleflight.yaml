# The tracking policy of github.com/thu-uav/SimpleFlight (models/deploy.pt), which has layer norms.
# In actor.py, build its actor as a torch module up to the mean of its action, and load its weights:
#   safeflie import-policy actor.py:actor --describe examples/simpleflight.yaml --out simpleflight.safetensors
rate: 50 # it learnt at 100 Hz, but keeps no history
nose: along-x
observation:
  - {name: position_error, ahead: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]}
  - velocity
  - {of: [body_x, body_y, body_z]}
action: body-rates
outputs: [x, y, unused, thrust]
squash: tanh
clip: [-1, [1, 1, 1, 0.8]]
# Its full thrust is 0.504 N, on a drone that weighs 0.315 N.
action_scale: [3.1416, 3.1416, 1, 0.8]
action_offset: [0, 0, 0, 0.8]
