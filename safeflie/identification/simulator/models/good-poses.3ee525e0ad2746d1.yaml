format: safeflie-model
version: 4
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.69079
overshoot: 1.083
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
    gain: 0.9888
    lag: 0.1248
    frequency: 28.99
    damping: 0.6646
    drag: 0.3852
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0005454
    bias_limit: 0.4
  bound:
    innovation: 0.01268
    noise: 0.00055
    speed: 0.1218
  authority:
    acceleration: 3.5
    slew: 25.0
y:
  response:
    gain: 0.9888
    lag: 0.1248
    frequency: 28.99
    damping: 0.6646
    drag: 0.3852
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0005454
    bias_limit: 0.4
  bound:
    innovation: 0.01268
    noise: 0.00055
    speed: 0.1218
  authority:
    acceleration: 3.5
    slew: 25.0
z:
  response:
    gain: 0.9746
    lag: 0.08459
    frequency: 35.11
    damping: 0.9643
    drag: 0.4767
  observer:
    position_gain: 0.5934
    velocity_gain: 23.737
    saturation: 0.0003712
    bias_limit: 1.271
  bound:
    innovation: 0.01356
    noise: 0.00055
    speed: 0.0965
  authority:
    acceleration: 1.68
    slew: 25.0
sources:
- 384 simulated flights of 24 s, of which 96 were fitted on
drones: []
covered: null
caveats: []
grounded: []
