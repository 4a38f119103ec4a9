# Go to a goal among three posts. `safeflie train examples/goal.yaml --out goal` learns to find the way.
arena: {min: [-1.5, -1.5, 0.5], max: [1.5, 1.5, 1.5]}
obstacles:
  - {type: cylinder, centre: [0.2, 0.5], radius: 0.15}
  - {type: cylinder, centre: [0.5, -0.4], radius: 0.1}
  - {type: cylinder, centre: [-0.5, -0.1], radius: 0.1}
task: {type: goal}
controller: lqr
