# safeflie study examples/cbf_grid.yaml --out runs/cbf
# The tube filter and the example CBF, each alone, under a controller that rams the walls.
run: fly
set:
  controller: cbf.py:ram
  arena: {min: [-1.5, -1.5, 0.5], max: [1.5, 1.5, 2]}
  task: {type: hover, duration: 16}
  filter.backstop: false
grid:
  filter.type: [tube, cbf.py:barrier]
repeats: 3
