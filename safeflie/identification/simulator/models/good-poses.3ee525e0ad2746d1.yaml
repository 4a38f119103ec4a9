format: safeflie-model
version: 4
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.69079
overshoot: 1.08
speed: 2.0
vertical_speed: null
sideways: 3.5
yaw_rate: 1.2
shaping:
  attitude_lag: 0.1333
  thrust_lag: 0.09455
  frequency: 29.0
  damping: 0.135
onboard: poses
markers:
  offset:
  - 0.0
  - 0.0
  - 0.01
  rotation: null
gains: []
proof: null
awaits: null
horizon: 1.4
x:
  response:
    gain: 0.9881
    lag: 0.125
    frequency: 28.94
    damping: 0.6628
    drag: 0.3859
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0005891
    bias_limit: 0.4
  bound:
    innovation: 0.00827
    noise: 0.00055
    speed: 0.0909
  authority:
    acceleration: 3.5
    slew: 25.0
y:
  response:
    gain: 0.9881
    lag: 0.125
    frequency: 28.94
    damping: 0.6628
    drag: 0.3859
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0005891
    bias_limit: 0.4
  bound:
    innovation: 0.00827
    noise: 0.00055
    speed: 0.0909
  authority:
    acceleration: 3.5
    slew: 25.0
z:
  response:
    gain: 0.9786
    lag: 0.09119
    frequency: 34.87
    damping: 0.8741
    drag: 0.4835
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.000433
    bias_limit: 0.99
  bound:
    innovation: 0.01113
    noise: 0.00055
    speed: 0.0937
  authority:
    acceleration: 1.98
    slew: 25.0
sources:
- 384 simulated flights of 24 s, of which 96 were fitted on
drones: []
covered: null
caveats: []
grounded: []
