"""Feeds the picture and the plots: from a flight, or between flights from the config and the cameras."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from safeflie.app.analysis.flights import seen_positions
from safeflie.app.analysis.stage import Stage, planned_stage
from safeflie.app.operator.live_plots import LivePlots
from safeflie.app.operator.preflight import planned_task
from safeflie.app.operator.session import Session
from safeflie.app.widgets.scene import Scenes
from safeflie.app.widgets.trail import Trail, trail_of
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.backend import Pose
from safeflie.core.records.fields import columns


class LiveView:
    def __init__(self) -> None:
        self.scenes, self.plots = Scenes(), LivePlots()
        self._drawn: object = None

    def set_stage(self, config: Config, margins: Array | None = None) -> None:
        self._show(planned_stage(config, planned_task(config)[0], margins))

    def show_lab(self, config: Config, marks: Sequence[tuple[Array, str]]) -> None:
        """The whole room, in every view."""
        stage = planned_stage(config, planned_task(config)[0])
        self._show(replace(stage, visited=stage.whole.T, marks=marks, planned=False, shaded=False))

    def _show(self, stage: Stage) -> None:
        self.scenes.set_stage(stage)
        self.scenes.show_motion([])
        self._drawn = None

    def marks_moved(self, marks: Sequence[tuple[Array, str]]) -> bool:
        """By more than the cameras' noise. They are in the backdrop, which is not to be drawn at every frame."""
        shown = self.scenes.stage.marks
        return len(marks) != len(shown) or any(
            name != old_name or math.dist(place, old) > 0.02
            for (place, name), (old, old_name) in zip(marks, shown, strict=True)
        )

    def show_pose(self, pose: Pose) -> None:
        """Of a drone that stands or is carried."""
        if not math.isfinite(pose.time):
            if isinstance(self._drawn, Pose):
                self._drawn = None
                self.scenes.show_motion([])
        elif pose is not self._drawn:
            self._drawn = pose
            self.scenes.keep_in_view(np.array(pose.position))
            self.scenes.show_motion([Trail(np.array([pose.position]), orientation=pose.orientation)])

    def show_flight(self, session: Session) -> None:
        recent = session.recent
        stale = f"NO DATA FOR {session.silence:.0f} s" if session.silence else ""
        if session.error is not None and len(recent):
            stale = "NO DATA"
        if self._drawn is recent and not stale:
            return
        self._drawn = recent
        self.plots.show_records(recent, bool(stale))
        points = seen_positions(recent, session.config)
        if len(points):
            self.scenes.keep_in_view(points[-1])
        plan = points[:0] if session.over else session.process.plan()
        self.scenes.show_motion([trail_of(recent, points)], plan, columns(recent[-1:], "ref_"), stale)
