format: safeflie-model
version: 4
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.69079
overshoot: 1.079
speed: 2.0
vertical_speed: null
sideways: 3.5
yaw_rate: 1.2
shaping:
  attitude_lag: 0.1441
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
    gain: 0.9948
    lag: 0.1385
    frequency: 29.74
    damping: 0.6177
    drag: 0.3942
  observer:
    position_gain: 0.5934
    velocity_gain: 9.891
    saturation: 0.0007638
    bias_limit: 0.4
  bound:
    innovation: 0.01026
    noise: 0.00055
    speed: 0.0793
  authority:
    acceleration: 3.5
    slew: 25.0
y:
  response:
    gain: 0.9948
    lag: 0.1385
    frequency: 29.74
    damping: 0.6177
    drag: 0.3942
  observer:
    position_gain: 0.5934
    velocity_gain: 9.891
    saturation: 0.0007638
    bias_limit: 0.4
  bound:
    innovation: 0.01026
    noise: 0.00055
    speed: 0.0793
  authority:
    acceleration: 3.5
    slew: 25.0
z:
  response:
    gain: 0.9763
    lag: 0.08837
    frequency: 35.66
    damping: 0.8969
    drag: 0.4864
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.000433
    bias_limit: 0.99
  bound:
    innovation: 0.01329
    noise: 0.00055
    speed: 0.107
  authority:
    acceleration: 1.98
    slew: 25.0
sources:
- 384 simulated flights of 24 s, of which 96 were fitted on
drones: []
covered: null
caveats: []
grounded: []
