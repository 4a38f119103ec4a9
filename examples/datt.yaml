# The tracking policy of github.com/KevinHuang8/DATT (datt.zip), which has a 1-D convolution over the reference.
# Load it with its authors' code, and export it to ONNX as Stable-Baselines3's guide shows:
#   safeflie import-policy datt.onnx --describe examples/datt.yaml --out datt.safetensors
rate: 50
nose: along-x
observation:
  # It learnt near its world's origin, so its position is given from the reference.
  - &error {name: position_error, frame: body, scale: -1}
  - {name: velocity, frame: body}
  - orientation
  - {of: [*error], ahead: [0, 0, 0.06, 0.12, 0.18, 0.24, 0.3, 0.36, 0.42, 0.48, 0.54]}
action: body-rates
outputs: [thrust, x, y, unused]
clip: [[-9.8, -20, -20, -2], [30, 20, 20, 2]]
action_scale: [0.10194, 1, 1, 1] # its thrust is in m/s² beyond a hover's
action_offset: [1, 0, 0, 0]
