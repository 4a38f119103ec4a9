# NanoBench (Ullah and Baca): Vicon poses, and what the onboard position controller asked of the attitude loop.
version: 1
time: t
x: px
y: py
z: pz
roll: {column: pid_controller_roll, unit: deg}
pitch: {column: pid_controller_pitch, unit: deg, sign: -1}  # the firmware counts nose up as positive
thrust: {column: pid_controller_cmd_thrust, unit: counts}
qx: qx
qy: qy
qz: qz
qw: qw
