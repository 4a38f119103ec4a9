"""Obstacles that are followed as they move: where each has been, and all that it may reach at each step of a plan.

A track moves towards each sighting no faster than its obstacle may. So what it can reach at one tick lies inside what
it could at the tick before, however noisy or late the sightings are, and that is all the guarantee needs.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from safeflie.core.arrays import Array, Flags, Integers, Records
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.region import Region, Space, distances_in
from safeflie.core.geometry.rotations import wrap
from safeflie.core.geometry.solids import NOTHING_PASSING, PASSING, Solid, joined
from safeflie.core.kernels import in_place, subroutine

TIME, X, YAW = 0, 1, 4  # the columns of a sighting: when it was made, the centre's x, y and z, and the yaw
SLACK, JITTER, YAW_SLACK = 0.01, 0.02, 0.15  # m, s at its speed, and rad by which a track may miss a sighting
TUBE_LEVER = (
    0.3  # m; the tube's box is turned to suit a solid, and that changes distances as if it were longer
)
STRIKES = 3  # sightings in a row beyond the slack that are no glitch
STALL = 0.2  # s by which sightings may be held up, after which their obstacle seems to leap
STARTLED = 1.0  # m/s, at least, that is allowed for an obstacle which has broken its word
SMOOTHING = 0.08  # s, of the estimated velocity
LONG_AGO = 1e3  # s; as good as never
NOWHERE_NEAR = 1e6  # m, where one that has not been seen is put
LANE_SPACING = 0.15  # m
_LAST = 1 << 30  # an index past the end of any list
_NO_WALLS = np.tile([-np.inf, np.inf], (3, 1))
_EMPTY = Space(_NO_WALLS, joined(()), 0.0)


TRACK = np.dtype(
    [
        ("pose", "f8", 4),  # the centre and the yaw that the plans go by
        ("velocity", "f8", 3),
        ("seen", "f8", 5),  # the last sighting
        ("age", "f8"),  # s, of that
        ("miss", "f8"),  # m from there to the centre
        ("speed", "f8"),  # m/s that none of its points exceeds
        ("extent", "f8"),  # m from the centre to its furthest corner, or 0 if it is round
        ("strikes", "i8"),
        ("startled", "?"),  # its speed has had to be raised
        ("passing", "?"),  # it is no part of a region
    ],
    align=True,
)


class Traffic:
    """Call `update` once a tick. Those of `obstacles` that are `fixed` are in a region already, and only watched.

    `places` are their indices in a list of all obstacles.
    """

    def __init__(
        self,
        obstacles: Sequence[Obstacle] = (),
        fixed: Sequence[bool] | None = None,
        places: Sequence[int] | None = None,
    ) -> None:
        self.obstacles, count = tuple(obstacles), len(obstacles)
        self._fixed: Flags = np.zeros(count, bool) if fixed is None else np.array(fixed, bool)
        self._places = range(_LAST, _LAST + count) if places is None else places
        self._first = np.array([(*each.centre, each.yaw) for each in obstacles]).reshape(count, 4)
        self._owners = np.repeat(np.arange(count), [len(each.solids) for each in obstacles]).astype(np.int64)
        self._shapes = joined(each.solids for each in obstacles)
        self._now, self._passing = self._shapes.copy(), NOTHING_PASSING
        self.tracks = np.zeros(count, TRACK)
        self.reset()

    def reset(self) -> None:
        """Forget where they have been."""
        tracks, fixed = self.tracks, self._fixed
        tracks[:] = 0
        tracks["pose"] = np.where(fixed[:, None], self._first, (0, 0, NOWHERE_NEAR, 0))
        tracks["seen"], tracks["age"], tracks["passing"] = np.nan, LONG_AGO, ~fixed
        tracks["speed"] = [each.speed for each in self.obstacles]
        tracks["extent"] = [each.extent for each in self.obstacles]
        self.doubted, self.moving = False, not fixed.all()
        self._refresh()

    def update(self, time: float, sightings: Array) -> None:
        """`sightings` is (obstacles, 5), with NaN for one that is not seen."""
        self.doubted, self.moving = _follow(self.tracks, float(time), np.ascontiguousarray(sightings, float))
        self._refresh()

    def _refresh(self) -> None:
        self._among: tuple[Region, Region] | None = None
        self._now = self.solids_at(self.tracks["pose"]) if self.moving else self._shapes

    def solids_at(self, poses: Array) -> Records:
        """Those of all the obstacles, were their centres and yaws the rows of `poses`."""
        solids = self._shapes.copy()
        _move(solids, self._owners, self._first, np.ascontiguousarray(poses))
        return solids

    def passing(self, steps: int, dt: float) -> Records:
        """What a filter takes. It is written over at the next call."""
        if not self.moving:
            return NOTHING_PASSING
        if self._passing.shape != (len(self._shapes), steps):
            self._passing = np.zeros((len(self._shapes), steps), PASSING)
        return self._passing[: _look_ahead(self.tracks, self._owners, self._now, dt, self._passing)]

    def among(self, region: Region) -> Region:
        """With the moving obstacles where they now are, as a controller is shown them."""
        if self._fixed.all():
            return region
        if self._among is None or self._among[0] is not region:
            listed = list(region.obstacles)
            for index in np.flatnonzero(~self._fixed).tolist():
                listed.insert(self._places[index], self.obstacle(index))
            self._among = region, replace(region, obstacles=tuple(listed))
        return self._among[1]

    def obstacle(self, index: int) -> Obstacle:
        own, velocity = self.obstacles[index], tuple(self.tracks["velocity"][index].tolist())
        return Obstacle(own.name, self._now[self._owners == index], own.opening, own.speed, velocity)

    def space(self, drone_radius: float, truths: Array | None = None) -> Space:
        """The moving obstacles as last seen, or at those of the poses `truths` that are numbers. It has no walls."""
        if not self.moving:
            return _EMPTY
        return Space(_NO_WALLS, self._best_known(truths)[self.tracks["passing"][self._owners]], drone_radius)

    def nearest(self, point: Array, truths: Array | None = None) -> Obstacle:
        """Of those in `space`. There must be one."""
        distances = distances_in(self.space(0.0, truths), tuple(point))[0]
        return self.obstacles[self._owners[self.tracks["passing"][self._owners]][distances.argmin()]]

    def _best_known(self, truths: Array | None) -> Records:
        poses = self.tracks["seen"][:, X:]
        poses = poses if truths is None else np.where(np.isnan(truths), poses, truths)
        return self.solids_at(np.where(np.isnan(poses), self.tracks["pose"], poses))

    def lanes(self, seconds: float, drone_radius: float) -> Space:
        """What the moving obstacles will sweep if they keep their velocities. It has no walls."""
        copies = []
        for index in np.flatnonzero(self.tracks["passing"]):
            way = seconds * self.tracks["velocity"][index]
            shares = np.linspace(0, 1, 2 + int(np.linalg.norm(way) / LANE_SPACING))
            copies.append(solids := np.repeat(self._now[self._owners == index, None], len(shares), axis=1))
            solids["centre"] += np.outer(shares, way)
        return Space(_NO_WALLS, joined(each.ravel() for each in copies), drone_radius)


@in_place
def _follow(tracks: Records, time: float, sightings: Array) -> tuple[bool, bool]:
    """Whether a sighting is beyond what its obstacle could do, and whether any obstacle is passing."""
    doubted = moving = False
    for i in range(len(tracks)):
        track, seen = tracks[i], sightings[i]
        since = seen[TIME] - track.seen[TIME]
        if math.isfinite(seen[0] + seen[1] + seen[2] + seen[3] + seen[4]) and not since <= 0:
            _take(track, seen, since)
        track.age = (
            min(max(time - track.seen[TIME], 0.0), LONG_AGO) if track.seen[0] == track.seen[0] else LONG_AGO
        )
        doubted |= track.strikes > 0
        moving |= track.passing
    return doubted, moving


@subroutine
def _take(track: Solid, seen: Array, since: float) -> None:
    pose, velocity, first = track.pose, track.velocity, math.isnan(since)
    allowed = (math.inf if track.passing else 0.0) if first else track.speed * since
    squared = rate = 0.0
    for axis in range(3):
        if not first:
            shown = (seen[X + axis] - track.seen[X + axis]) / since
            velocity[axis] += (1 - math.exp(-since / SMOOTHING)) * (shown - velocity[axis])
        squared, rate = squared + (seen[X + axis] - pose[axis]) ** 2, rate + velocity[axis] ** 2
    gap, turn, rate = math.sqrt(squared), wrap(seen[YAW] - pose[3]) if track.extent else 0.0, math.sqrt(rate)
    most_turn = max(allowed - gap, 0.0) / (track.extent + TUBE_LEVER)
    miss = max(gap - allowed, 0.0)
    beyond = miss > SLACK + JITTER * track.speed or abs(turn) - most_turn > YAW_SLACK
    catching_up = miss < min(track.miss - 0.1 * allowed, STALL * track.speed)
    track.strikes = (1 if catching_up else track.strikes + 1) if beyond else 0
    if track.strikes >= STRIKES:
        track.speed = max(2 * track.speed, STARTLED)
        track.startled, track.passing, allowed, most_turn = True, True, math.inf, math.inf
    for axis in range(3):
        pose[axis] = (
            seen[X + axis] if gap <= allowed else pose[axis] + (seen[X + axis] - pose[axis]) * allowed / gap
        )
        velocity[axis] *= track.speed / rate if rate > track.speed else 1.0
    pose[3] += min(max(turn, -most_turn), most_turn)
    track.miss = max(gap - allowed, 0.0)
    for k in range(5):
        track.seen[k] = seen[k]


@in_place
def _move(solids: Records, owners: Integers, first: Array, poses: Array) -> None:
    for k in range(len(solids)):
        solid, old, new = solids[k], first[owners[k]], poses[owners[k]]
        cos, sin = math.cos(new[3] - old[3]), math.sin(new[3] - old[3])
        x, y = solid.centre[0] - old[0], solid.centre[1] - old[1]
        solid.centre[0], solid.centre[1] = new[0] + cos * x - sin * y, new[1] + sin * x + cos * y
        solid.centre[2] += new[2] - old[2]
        solid.cos, solid.sin = cos * solid.cos - sin * solid.sin, sin * solid.cos + cos * solid.sin


@in_place
def _look_ahead(tracks: Records, owners: Integers, solids: Records, dt: float, passing: Records) -> int:
    """Fill the first rows of `passing`, and say how many. Step j ends j + 1 ticks on, and must last for one more."""
    count = 0
    for k in range(len(solids)):
        track = tracks[owners[k]]
        if track.passing:
            doubt = max(track.miss, SLACK + JITTER * track.speed) + YAW_SLACK * track.extent
            for j in range(passing.shape[1]):
                thing = passing[count, j]
                thing.solid = solids[k]
                thing.reach = doubt + track.speed * (track.age + (j + 2) * dt)
                for axis in range(3):
                    thing.velocity[axis] = track.velocity[axis]
            count += 1
    return count
