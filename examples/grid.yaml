# safeflie study examples/grid.yaml --out runs/grid
run: fly
set:
  controller: pid
  task.duration: 10
grid:
  filter.lookahead: [1, 5, 10]
  pid.kp: [6, 10]
repeats: 3
