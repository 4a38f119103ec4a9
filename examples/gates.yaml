# A lap through four gates, nose first.
arena: {min: [-2, -2, 0.4], max: [2, 2, 1.8]}
obstacles:
  - {type: gate, centre: [0, -1.2, 1.0], size: [0.6, 0.6], yaw: 0}
  - {type: gate, centre: [1.3, 0, 1.2], size: [0.6, 0.6], yaw: 1.57}
  - {type: gate, centre: [0, 1.2, 0.9], size: [0.6, 0.6], yaw: 3.14}
  - {type: gate, centre: [-1.3, 0, 1.1], size: [0.6, 0.6], yaw: -1.57}
task: {type: gates, yaw: forward, period: 11}
controller: lqr
