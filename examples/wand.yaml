# A hover that gives way to a wand: `safeflie fly examples/wand.yaml`.
# In a lab, write `centre: {body: wand}`, and motion capture follows it.
arena: {min: [-1.4, -0.9, 0.4], max: [1.4, 0.9, 1.5]}
obstacles:
  - {type: sphere, name: wand, centre: {path: wand.py:sweep}, radius: 0.12, speed: 1.0}
  - {type: cylinder, name: post, centre: [0.9, 0.7], radius: 0.1}
task: {type: hover, centre: [0, 0, 1], duration: 20}
controller: lqr
