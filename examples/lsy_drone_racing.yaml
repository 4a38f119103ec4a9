# The PPO tracking policy of github.com/utiasDSL/lsy_drone_racing, for the brushless drone:
#   safeflie import-policy ppo_drone_racing.ckpt --describe examples/lsy_drone_racing.yaml --out lsy.safetensors
rate: 50
layers: actor_mean
activation: tanh
squash: tanh
nose: along-x # it was trained facing along x, and its authors ignore its yaw
observation:
  - of: &state [position, orientation, velocity, body_rates]
  - {name: position_error, ahead: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  - {of: *state, ago: [2, 1]}
  - last_output
action: attitude
outputs: [roll, pitch, unused, thrust]
# Its thrust runs from 0.0855 N to 0.8 N, on a drone that weighs 0.4256 N.
action_scale: [1.5708, 1.5708, 1, 0.8395]
action_offset: [0, 0, 0, 1.0404]
