# phoenix-drone-simulation (Gronauer): a policy's raw outputs, which its flight code clipped and scaled.
version: 1
time: time
x: x
y: y
z: z
roll: {column: n1, clip: [-1, 1], scale: 10, unit: deg}
pitch: {column: n2, clip: [-1, 1], scale: 10, unit: deg}
thrust: {column: n0, clip: [-1, 1], scale: 10000, offset: 45000, unit: counts}
yaw: yaw
measured_roll: roll
measured_pitch: pitch
