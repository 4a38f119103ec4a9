"""The drone through a Crazyradio and unmodified cflib."""

import math
import statistics
import struct
import threading
import time
import warnings
from collections import deque
from typing import Any

import cflib.crtp
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig
from cflib.crtp.crtpstack import CRTPPort
from cflib.crtp.radiodriver import set_retries_before_disconnect

from safeflie.core.drone.backend import Command, Triple
from safeflie.core.drone.checks import Check, advise, require
from safeflie.core.drone.firmware import FirmwareState, firmware_state
from safeflie.core.errors import RunError
from safeflie.core.files.places import cache_folder
from safeflie.hardware.radio import FLIGHT_MODE, Report, legacy_setpoint, wait_until
from safeflie.hardware.usb import NO_LIBUSB

PROTOCOLS = (10, 12)
FIRST_ANSWER = 3.0  # s; cflib itself would wait for ever
DOWNLOAD = 30.0  # s for the tables of a drone that has not been seen before
RETRIES = 5000  # cflib gives up for good after 100, which a stall can use up; we time the silence ourselves
REPORT_PERIOD = 20  # ms
SETTLED = 1e-3  # m², the span of the onboard position variance, as in cflib's reset_estimator

# UDP's and pyusb's words for what went wrong, and ours.
_PLAINLY = {
    "refused": "nothing listens there; start `safeflie virtual-drone`",
    "No backend available": NO_LIBUSB,
}
_VARIANCES = ("kalman.varPX", "kalman.varPY", "kalman.varPZ")
_ATTITUDE = ("stateEstimate.roll", "stateEstimate.pitch")


class CflibRadio:
    has_watchdog = True

    def __init__(self, uri: str) -> None:
        self.report = Report()
        self._uri = uri
        self._error = ""
        self._variances: deque[list[float]] = deque(maxlen=500 // REPORT_PERIOD)
        self._round_trips: deque[float] = deque(maxlen=5)
        self._confirmed: dict[str, float] = {}
        warnings.filterwarnings("ignore", "The supervisor subsystem requires")  # its fallback is what we want
        if not cflib.crtp.CLASSES:
            cflib.crtp.init_drivers()
        set_retries_before_disconnect(RETRIES)
        self.crazyflie = drone = Crazyflie(rw_cache=_table_cache())
        ready = threading.Event()
        drone.fully_connected.add_callback(lambda uri: ready.set())
        drone.connection_failed.add_callback(self._failed)
        drone.connection_lost.add_callback(self._failed)
        drone.packet_received.add_callback(self._heard)
        drone.add_header_callback(self._echoed, CRTPPort.LINKCTRL, 0)
        drone.param.add_update_callback(cb=lambda name, value: self._confirmed.update({name: float(value)}))
        drone.open_link(uri)

        silent = f"no answer from {uri}; switch the drone on, and check its channel and address"
        wait_until(lambda: self._error or self.report.heard > 0, FIRST_ANSWER, silent)
        stalled = f"{uri} stopped answering while connecting"
        wait_until(
            lambda: self._error or ready.is_set() or time.monotonic() - self.report.heard > 3,
            DOWNLOAD,
            stalled,
        )
        if not ready.is_set():
            raise RunError(f"cannot connect to {uri}: {self._error}" if self._error else stalled)
        # cflib's ping thread can deadlock with a link error, and would queue ahead of a stop. We ping ourselves.
        drone.link_statistics.latency.stop()
        # From here only telemetry counts as hearing the drone: it drops our log block after a silent second.
        drone.packet_received.remove_callback(self._heard)
        self._start_reports()

    def _start_reports(self) -> None:
        block = LogConfig("safeflie", REPORT_PERIOD)
        for name in ("pm.vbat", "supervisor.info", *_ATTITUDE, *_VARIANCES):
            if self.crazyflie.log.toc.get_element_by_complete_name(name):
                block.add_variable(name)
            elif name in ("pm.vbat", "supervisor.info"):
                raise RunError(f"the firmware does not report {name}; update it to 2025.09 or later")
        block.data_received_cb.add_callback(self._reported)
        self.crazyflie.log.add_config(block)
        block.start()
        if self.crazyflie.log.toc.get_element_by_complete_name("acc.z"):
            second = LogConfig("safeflie-lift", REPORT_PERIOD)  # the first block's 26 bytes are full
            second.add_variable("acc.z")
            second.data_received_cb.add_callback(self._felt)
            self.crazyflie.log.add_config(second)
            second.start()
        wait_until(lambda: self.report.battery >= 0, FIRST_ANSWER, f"{self._uri} sends no telemetry")

    def _failed(self, uri: str, message: str) -> None:
        first = next(line for line in message.splitlines() if line).removeprefix(
            "Couldn't load link driver: "
        )
        self._error = next((plain for words, plain in _PLAINLY.items() if words in message), first)

    def _heard(self, packet: Any) -> None:
        self.report.heard = time.monotonic()

    def _echoed(self, packet: Any) -> None:
        # cflib's own figure, a 95th percentile over 10 s, would blame the radio for our start-up for as long.
        self._round_trips.append(time.time() - struct.unpack("<Bd", packet.data)[1])
        self.report.latency = statistics.median(self._round_trips)

    def _reported(self, timestamp: int, values: dict[str, float], block: Any) -> None:
        self.report.battery, self.report.state = values["pm.vbat"], values["supervisor.info"]
        roll, nose_up = (math.radians(values.get(name, math.nan)) for name in _ATTITUDE)
        self.report.heard = now = time.monotonic()
        self.report.attitude = now, roll, -nose_up
        self._variances.append([values.get(name, 0.0) for name in _VARIANCES])

    def _felt(self, timestamp: int, values: dict[str, float], block: Any) -> None:
        self.report.lift = values["acc.z"]

    def free(self) -> bool:
        queue = getattr(self.crazyflie.link, "out_queue", None)  # the radio's holds one packet
        return queue is None or not queue.full()

    def send_setpoint(self, command: Command) -> None:
        self.crazyflie.commander.send_setpoint(*legacy_setpoint(command))  # it negates pitch for the wire

    def send_position(self, position: Triple) -> None:
        self.crazyflie.extpos.send_extpos(*position)

    def send_stop(self) -> None:
        self.crazyflie.supervisor.send_emergency_stop()

    def ping(self) -> None:
        self.crazyflie.link_statistics.latency.ping()

    def feed_watchdog(self) -> None:
        self.crazyflie.supervisor.send_emergency_stop_watchdog()

    def request_arming(self, arm: bool) -> None:
        if arm and FirmwareState.CRASHED in firmware_state(self.report.state):
            self.crazyflie.supervisor.send_crash_recovery_request()
        self.crazyflie.supervisor.send_arming_request(arm)

    def checks(self) -> list[Check]:
        protocol = self.crazyflie.platform.get_protocol_version()
        found = f"protocol {protocol}"
        if protocol < min(PROTOCOLS):
            return [
                require("firmware", False, found, "its thrust map differs. Update it to 2025.09 or later")
            ]
        return [advise("firmware", protocol in PROTOCOLS, found, "safeflie knows protocols 10 and 12 only")]

    def prepare(self, position: Triple, yaw: float) -> None:
        start = {f"kalman.initial{name}": value for name, value in zip("XYZ", position, strict=True)}
        # From positions alone the onboard filter can barely find its heading, so it is told.
        self._set({**FLIGHT_MODE, "locSrv.extPosStdDev": 0.001, **start, "kalman.initialYaw": yaw})
        self._set({"kalman.resetEstimation": 1}, exact=False)  # the firmware may have cleared it already
        time.sleep(0.1)
        self._set({"kalman.resetEstimation": 0})
        self._variances.clear()
        wait_until(self._settled, 10, "the onboard estimator does not settle; keep the drone still")

    def _settled(self) -> bool:
        recent = list(self._variances)
        spans = [max(axis) - min(axis) for axis in zip(*recent, strict=True)]
        return len(recent) == self._variances.maxlen and all(span < SETTLED for span in spans)

    def _set(self, values: dict[str, float], exact: bool = True) -> None:
        """Write parameters and wait for the drone's echo of each: `set_value` only queues."""
        for name, value in values.items():
            self._confirmed.pop(name, None)
            try:
                self.crazyflie.param.set_value(name, value)
            except (KeyError, AttributeError):
                raise RunError(f"the firmware has no writable {name}; flash a stock release") from None
        for name, value in values.items():
            wait_until(lambda name=name: name in self._confirmed, 2, f"the drone did not confirm {name}")  # type: ignore[misc]
            if exact and not math.isclose(self._confirmed[name], value, rel_tol=1e-5, abs_tol=1e-6):
                raise RunError(f"the drone kept {name} at {self._confirmed[name]:g}, not {value:g}")

    def close(self) -> None:
        # Not `close_link`, whose zero thrust would drop a drone that another program is flying.
        if link := self.crazyflie.link:
            link.close()


def _table_cache() -> str | None:
    folder = cache_folder() / "cflib"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder)
