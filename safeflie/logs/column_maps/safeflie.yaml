# What `safeflie export` writes. The log itself is the better source: it knows how old each pose was.
version: 1
time: t
x: pose_x
y: pose_y
z: pose_z
roll: roll_command
pitch: pitch_command
thrust: thrust_command
qx: pose_qx
qy: pose_qy
qz: pose_qz
qw: pose_qw
