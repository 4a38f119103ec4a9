"""The cartpole and the 12-state quadrotor in pybullet, built from their masses and not from their equations."""

from typing import Protocol

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.geometry.rotations import rotate
from safeflie.core.plants import cartpole, quadrotor
from safeflie.sim.world import bullet

CARTPOLE_SUBSTEPS = 50  # 750 Hz
QUADROTOR_SUBSTEPS = round(quadrotor.QUADROTOR.dt / quadrotor.SUBSTEP)


class PlantWorld(Protocol):
    def reset(self, state: Array) -> None: ...

    def step(self, inputs: Array) -> Array:
        """Hold `inputs` for one control period and return the new state."""

    def close(self) -> None: ...


class _Space:
    """Gravity and nothing to collide with."""

    def __init__(self, gravity: float, substep: float) -> None:
        self._client = bullet.connect(bullet.DIRECT)
        bullet.setGravity(0, 0, -gravity, self._client)
        bullet.setTimeStep(substep, self._client)

    def close(self) -> None:
        if self._client >= 0:
            bullet.disconnect(self._client)
        self._client = -1  # pybullet gives the number to the next world


class CartpoleWorld(_Space):
    def __init__(self) -> None:
        super().__init__(cartpole.GRAVITY, cartpole.CARTPOLE.dt / CARTPOLE_SUBSTEPS)
        client, origin, upright = self._client, (0, 0, 0), (0, 0, 0, 1)
        self._body = body = bullet.createMultiBody(
            baseMass=0,
            linkMasses=[cartpole.CART_MASS, cartpole.POLE_MASS],
            linkCollisionShapeIndices=[-1, -1],
            linkVisualShapeIndices=[-1, -1],
            linkPositions=[origin, origin],
            linkOrientations=[upright, upright],
            linkInertialFramePositions=[origin, (0, 0, cartpole.HALF_LENGTH)],
            linkInertialFrameOrientations=[upright, upright],
            linkParentIndices=[0, 1],
            linkJointTypes=[bullet.JOINT_PRISMATIC, bullet.JOINT_REVOLUTE],
            linkJointAxis=[(1, 0, 0), (0, 1, 0)],
            physicsClientId=client,
        )
        rod = cartpole.POLE_MASS * cartpole.HALF_LENGTH**2 / 3
        bullet.changeDynamics(body, 1, localInertiaDiagonal=(rod, rod, rod), physicsClientId=client)
        bullet.changeDynamics(body, -1, linearDamping=0, angularDamping=0, physicsClientId=client)
        # Every joint starts with a motor that holds it still.
        bullet.setJointMotorControlArray(
            body, (0, 1), bullet.VELOCITY_CONTROL, forces=(0, 0), physicsClientId=client
        )

    def reset(self, state: Array) -> None:
        bullet.resetJointState(self._body, 0, state[0], state[1], self._client)
        bullet.resetJointState(self._body, 1, state[2], state[3], self._client)

    def step(self, inputs: Array) -> Array:
        body, client, force = self._body, self._client, (float(inputs[0]), 0.0, 0.0)
        for _ in range(CARTPOLE_SUBSTEPS):
            bullet.applyExternalForce(body, 0, force, (0, 0, 0), bullet.LINK_FRAME, client)
            bullet.stepSimulation(client)
        cart, pole = bullet.getJointStates(body, (0, 1), client)
        return np.array(cart[:2] + pole[:2])


class QuadrotorWorld(_Space):
    def __init__(self) -> None:
        super().__init__(quadrotor.GRAVITY, quadrotor.SUBSTEP)
        self._body = bullet.createMultiBody(quadrotor.MASS, physicsClientId=self._client)
        bullet.changeDynamics(
            self._body,
            -1,
            linearDamping=0,
            angularDamping=0,
            localInertiaDiagonal=quadrotor.INERTIA,
            physicsClientId=self._client,
        )

    def reset(self, state: Array) -> None:
        orientation = bullet.getQuaternionFromEuler(state[6:9])
        bullet.resetBasePositionAndOrientation(self._body, state[:3], orientation, self._client)
        bullet.resetBaseVelocity(self._body, state[3:6], rotate(*orientation, *state[9:]), self._client)

    def step(self, inputs: Array) -> Array:
        body, client, frame = self._body, self._client, bullet.LINK_FRAME
        thrust, *torque = quadrotor.wrench(inputs.tolist())
        force, origin = (0.0, 0.0, thrust), (0.0, 0.0, 0.0)
        for _ in range(QUADROTOR_SUBSTEPS):
            bullet.applyExternalForce(body, -1, force, origin, frame, client)
            bullet.applyExternalTorque(body, -1, torque, frame, client)
            bullet.stepSimulation(client)
        position, (x, y, z, w) = bullet.getBasePositionAndOrientation(body, client)
        velocity, spin = bullet.getBaseVelocity(body, client)
        angles = bullet.getEulerFromQuaternion((x, y, z, w))
        return np.array(position + velocity + angles + rotate(x, y, z, -w, *spin))
