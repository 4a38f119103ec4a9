format: safeflie-model
version: 4
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.69079
overshoot: 1.084
speed: 2.0
vertical_speed: null
sideways: 3.5
yaw_rate: 1.2
shaping:
  attitude_lag: 0.1442
  thrust_lag: 0.09454
  frequency: 30.09
  damping: 0.1171
onboard: drag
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
    gain: 0.9954
    lag: 0.1384
    frequency: 29.68
    damping: 0.617
    drag: 0.3937
  observer:
    position_gain: 0.5934
    velocity_gain: 9.891
    saturation: 0.0007638
    bias_limit: 0.4
  bound:
    innovation: 0.00805
    noise: 0.00055
    speed: 0.0768
  authority:
    acceleration: 3.5
    slew: 25.0
y:
  response:
    gain: 0.9954
    lag: 0.1384
    frequency: 29.68
    damping: 0.617
    drag: 0.3937
  observer:
    position_gain: 0.5934
    velocity_gain: 9.891
    saturation: 0.0007638
    bias_limit: 0.4
  bound:
    innovation: 0.00805
    noise: 0.00055
    speed: 0.0768
  authority:
    acceleration: 3.5
    slew: 25.0
z:
  response:
    gain: 0.9727
    lag: 0.0812
    frequency: 35.51
    damping: 0.9874
    drag: 0.4797
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0004009
    bias_limit: 1.271
  bound:
    innovation: 0.01343
    noise: 0.00055
    speed: 0.0975
  authority:
    acceleration: 1.68
    slew: 25.0
sources:
- 384 simulated flights of 24 s, of which 96 were fitted on
drones: []
covered: null
caveats: []
grounded: []
