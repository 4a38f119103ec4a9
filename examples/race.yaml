# The level 0 track of lsy_drone_racing (utiasDSL): four gates on stands, and four poles.
# Its frames are 16 cm wide and thin; here they are also 16 cm deep.
airframe: cf21-brushless
arena: {min: [-2.5, -1.5, 0.3], max: [2.5, 1.5, 2.0]}
obstacles:
  - {type: gate, centre: [0.5, 0.25, 0.7], size: [0.4, 0.4], bar: 0.16, yaw: -0.78}
  - {type: gate, centre: [1.05, 0.75, 1.2], size: [0.4, 0.4], bar: 0.16, yaw: 2.35}
  - {type: gate, centre: [-1.0, -0.25, 0.7], size: [0.4, 0.4], bar: 0.16, yaw: 3.14}
  - {type: gate, centre: [0.0, -0.75, 1.2], size: [0.4, 0.4], bar: 0.16, yaw: 0}
  - {type: box, centre: [0.5, 0.25, 0.17], size: [0.1, 0.1, 0.34], yaw: -0.78, name: stand 1}
  - {type: box, centre: [1.05, 0.75, 0.42], size: [0.1, 0.1, 0.84], yaw: 2.35, name: stand 2}
  - {type: box, centre: [-1.0, -0.25, 0.17], size: [0.1, 0.1, 0.34], name: stand 3}
  - {type: box, centre: [0.0, -0.75, 0.42], size: [0.1, 0.1, 0.84], name: stand 4}
  - {type: cylinder, centre: [0.0, 0.75], radius: 0.015, z: [0, 1.55]}
  - {type: cylinder, centre: [1.0, 0.25], radius: 0.015, z: [0, 1.55]}
  - {type: cylinder, centre: [-1.5, -0.25], radius: 0.015, z: [0, 1.55]}
  - {type: cylinder, centre: [-0.5, -0.75], radius: 0.015, z: [0, 1.55]}
task: {type: gates, start: [-1.5, 0.75, 0.5]}
sim: {start: [-1.5, 0.75, 0]}
