# Go to a goal among ten obstacles that keep changing places: `safeflie train examples/forest.yaml --out forest`.
arena: {min: [-2, -2, 0.5], max: [2, 2, 1.5]}
obstacles:
  - {type: cylinder, centre: [-1.2, -1.1], radius: 0.15}
  - {type: cylinder, centre: [-0.1, -1.3], radius: 0.2}
  - {type: cylinder, centre: [1.2, -1.0], radius: 0.15}
  - {type: box, centre: [-1.3, 0.1, 1], size: [0.3, 0.6, 2], yaw: 0.3}
  - {type: cylinder, centre: [-0.4, -0.2], radius: 0.2}
  - {type: box, centre: [0.5, 0.2, 1], size: [0.6, 0.3, 2], yaw: 0.8}
  - {type: cylinder, centre: [1.4, 0.1], radius: 0.15}
  - {type: cylinder, centre: [-1.1, 1.2], radius: 0.2}
  - {type: box, centre: [0, 1.3, 1], size: [0.6, 0.3, 2]}
  - {type: cylinder, centre: [1.2, 1.2], radius: 0.15}
task: {type: "forest.py:Forest", duration: 10}
filter: {lookahead: 1}  # among obstacles, looking ahead would take most of the training time
train:
  steps: 1200000
  correction_penalty: 1
  evaluations: 1
  randomise: {obstacles: 0.5}
  ppo: {rollout: 64, batch: 512, learning_rate: 0.002, discount: 0.985, gae: 0.93, noise: 0.6, final_noise: 0.1}
