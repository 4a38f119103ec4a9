"""Feeds the picture and the plots: from a flight, or between flights from the config and the cameras."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from safeflie.app.analysis.flights import seen_positions
from safeflie.app.analysis.reasons import NO_REASON, Reasons
from safeflie.app.analysis.stage import Stage, planned_stage
from safeflie.app.operator.live_plots import LivePlots
from safeflie.app.operator.preflight import planned_task
from safeflie.app.operator.session import Session
from safeflie.app.operator.sightings import Sightings
from safeflie.app.widgets.scene import Moving, Scenes
from safeflie.app.widgets.trail import Trail, moved_on, trail_of
from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.drone.backend import Pose
from safeflie.core.records.fields import columns
from safeflie.core.records.status import Status

REASON_LINGERS = 0.4  # s, so that a short correction can be read
_NO_PATH = Trail(np.empty((0, 3)))


class LiveView:
    def __init__(self) -> None:
        self.scenes, self.plots = Scenes(), LivePlots()
        self.reason = NO_REASON  # why the filter has just corrected
        self._reasons, self._corrected_at = Reasons(Config()), -math.inf
        self._drawn: object = None
        self._flown, self._sightings = _NO_PATH, Sightings(Config())

    def show_config(self, config: Config) -> None:
        self._show(planned_stage(config, planned_task(config)[0]), Sightings(config))

    def show_lab(self, config: Config, marks: Sequence[tuple[Array, str]]) -> None:
        """With the room if one has been measured, and with every obstacle that can be taken hold of."""
        stage, sightings = planned_stage(config, planned_task(config)[0]), Sightings(config)
        marks = sightings.others(marks)
        pieces = [*stage.obstacles, *(piece for each in sightings.movers for piece in each.pieces)]
        places = [piece.edges.reshape(-1, 3) for piece in pieces if piece.kind != "wall"]
        # An endless cylinder reaches the top of the room.
        places = [np.minimum(each, (np.inf, np.inf, stage.extent[2, 1])) for each in places]
        room = [np.array([config.room.min, config.room.max])] if config.room else []
        visited = np.vstack([stage.visited, *places, *room, *(place for place, _ in marks)])
        self._show(replace(stage, visited=visited, marks=marks, planned=False, shaded=False), sightings)

    def show_session(self, session: Session) -> None:
        """Before take-off. A calibration and a training fly references of their own, which are not known here."""
        config, own = session.config, session.purpose in ("calibration", "training")
        margins = session.ready.margins if session.ready else None
        stage = planned_stage(config, None if own else planned_task(config)[0], margins)
        self._reasons = Reasons(config)
        if config.obstacles:
            self._reasons.warm_up()
        self._show(replace(stage, resets=session.purpose == "training"), Sightings(config))

    def _show(self, stage: Stage, sightings: Sightings) -> None:
        self.scenes.set_stage(replace(stage, ways=[way[:, :3] for way in sightings.ways.values()]))
        self.scenes.show_motion(Moving(movers=sightings.movers))
        self._flown, self._sightings = _NO_PATH, sightings
        self._drawn, self.reason, self._corrected_at = None, NO_REASON, -math.inf

    def marks_moved(self, marks: Sequence[tuple[Array, str]]) -> bool:
        """By more than the cameras' noise. They are in the backdrop, which is not to be drawn at every frame."""
        shown, marks = self.scenes.stage.marks, self._sightings.others(marks)
        return len(marks) != len(shown) or any(
            name != old_name or math.dist(place, old) > 0.02
            for (place, name), (old, old_name) in zip(marks, shown, strict=True)
        )

    def show_pose(self, pose: Pose) -> None:
        """Of a drone that stands or is carried. The last flight's path stays."""
        seen = math.isfinite(pose.time)
        if pose is not self._drawn and (seen or isinstance(self._drawn, Pose)):
            self._drawn = pose
            if seen:
                self.scenes.keep_in_view(np.array(pose.position))
            trail = moved_on(self._flown, pose.position, pose.orientation)
            self.scenes.show_motion(Moving([trail], movers=self._sightings.movers))

    def show_bodies(self, bodies: Mapping[str, Pose]) -> None:
        """Those that the cameras see between flights."""
        if self._sightings.look(time.monotonic(), bodies):
            self.scenes.show_motion(self.scenes.moving._replace(movers=self._sightings.movers))

    def show_flight(self, session: Session) -> None:
        recent = session.recent
        stale = f"NO DATA FOR {session.silence:.0f} s" if session.silence else ""
        if session.error is not None and len(recent):
            stale = "NO DATA"
        if not len(recent) or (self._drawn is recent and not (stale or session.over)):
            return
        self._drawn = recent
        self.plots.show_records(recent, bool(stale))
        points = seen_positions(recent, session.config)
        self.scenes.keep_in_view(points[-1])
        trail = trail_of(recent, points, resets=self.scenes.stage.resets)
        if self._sightings.shapes and (bodies := session.process.bodies()):
            self._sightings.take(*bodies)
        movers = self._sightings.movers
        if session.over:
            self.reason, self._flown = NO_REASON, trail
            self.scenes.show_motion(Moving([trail], stale=stale, movers=movers))
            return
        plan = session.process.plan()
        self._explain(recent, plan)
        self.scenes.show_motion(
            Moving([trail], plan, columns(recent[-1:], "ref_"), self.reason, stale, movers)
        )

    def _explain(self, recent: Records, plan: Array) -> None:
        times = recent["t"]
        since = max(self._corrected_at, times[-1] - REASON_LINGERS)
        if len(new := np.flatnonzero((times > since) & (recent["status"] == Status.CORRECTED))):
            reason = self._reasons.at(recent[new[-1]], plan, self._sightings.movers)
            # Braking for a wall meets the slew limit every few ticks, and the wall must not flicker with that.
            if reason.places or not self.reason.places or since > self._corrected_at:
                self.reason, self._corrected_at = reason, times[new[-1]]
        elif since > self._corrected_at:
            self.reason = NO_REASON
