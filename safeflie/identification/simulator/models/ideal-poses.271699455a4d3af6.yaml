format: safeflie-model
version: 2
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.64991
overshoot: 1.04
speed: 2.0
vertical_speed: null
sideways: 3.5
yaw_rate: 1.2
shaping: {attitude_lag: 0.1336, thrust_lag: 0.1048, frequency: 27.23, damping: 0.1612}
onboard: poses
proof: null
awaits: null
horizon: 1.4
x:
  response: {gain: 0.9936, lag: 0.1241, frequency: 26.6, damping: 0.661, drag: 0.4103}
  observer: {position_gain: 0.5934, velocity_gain: 9.891, saturation: 0.0005198, bias_limit: 0.4}
  bound: {innovation: 0.00401, noise: 0.00165, speed: 0.0466}
  authority: {acceleration: 3.5, slew: 25.0}
y:
  response: {gain: 0.9936, lag: 0.1241, frequency: 26.6, damping: 0.661, drag: 0.4103}
  observer: {position_gain: 0.5934, velocity_gain: 9.891, saturation: 0.0005198, bias_limit: 0.4}
  bound: {innovation: 0.00401, noise: 0.00165, speed: 0.0466}
  authority: {acceleration: 3.5, slew: 25.0}
z:
  response: {gain: 0.9959, lag: 0.1023, frequency: 27.85, damping: 0.7245, drag: 0.5246}
  observer: {position_gain: 0.2134, velocity_gain: 8.535, saturation: 0.0006506, bias_limit: 1.6}
  bound: {innovation: 0.00401, noise: 0.00165, speed: 0.0417}
  authority: {acceleration: 2.0, slew: 25.0}
sources: ['384 simulated flights of 24 s, of which 96 were fitted on']
drones: []
covered: null
caveats: []
grounded: []
