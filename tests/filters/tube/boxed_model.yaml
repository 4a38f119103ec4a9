format: safeflie-model
version: 1
airframe: cf21-plus
rate: 50.0
delay: 1
hover_thrust: 0.64991
overshoot: 1.082
speed: 2.0
x:
  response: {gain: 1.092, lag: 0.164, frequency: 37.52, damping: 0.176, drag: 0.4559}
  observer: {position_gain: 0.2134, velocity_gain: 5.334, saturation: 0.0017467, bias_limit: 0.3}
  bound: {innovation: 0.00923, noise: 0.00165, speed: 0.0786}
  authority: {acceleration: 2.43, slew: 30.0}
y:
  response: {gain: 1.089, lag: 0.1582, frequency: 38.82, damping: 0.2047, drag: 0.4579}
  observer: {position_gain: 0.5934, velocity_gain: 14.836, saturation: 0.000628, bias_limit: 0.3}
  bound: {innovation: 0.00461, noise: 0.00165, speed: 0.0467}
  authority: {acceleration: 2.43, slew: 30.0}
z:
  response: {gain: 0.9867, lag: 0.07062, frequency: 2000.0, damping: 0.999, drag: 0.5082}
  observer: {position_gain: 0.5934, velocity_gain: 5.934, saturation: 0.0014019, bias_limit: 0.981}
  bound: {innovation: 0.0058, noise: 0.00165, speed: 0.081}
  authority: {acceleration: 1.95, slew: 25.0}
