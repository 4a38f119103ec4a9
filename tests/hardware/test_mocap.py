"""Real motioncapture in its process, against the virtual NatNet server."""

import socket
from contextlib import closing

from safeflie.app.session.rehearsal import rehearsal_config
from safeflie.core.config import Config, override
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.mocap import MocapProcess
from safeflie.hardware.preflight import mocap_checks, sample_poses


def first_check(config, body):
    with closing(Mailbox()) as mailbox, closing(MocapProcess(config, body, mailbox)) as mocap:
        return mocap_checks(sample_poses(mailbox, mocap), mailbox, config)


def test_a_y_up_stream_taken_for_z_up_puts_the_drone_somewhere_else(make_lab):
    config = override(rehearsal_config(Config(), make_lab("mocap.up=y")), {"mocap.host": "localhost"})
    assert "(0.00, 0.01, 0.24)" in first_check(config, "cf")[1].detail.replace("-0.00", "0.00").replace(
        "0.02", "0.01"
    )


def test_a_wrong_body_is_answered_with_those_in_view(make_lab):
    (check,) = first_check(rehearsal_config(Config(), make_lab()), "cf231")
    assert check.verdict == "failed" and "it tracks 'cf'" in check.detail


def test_a_server_that_never_answers_freezes_only_the_mocap_process(make_lab):
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as silent:
        silent.bind(("127.0.0.1", 0))
        config = override(rehearsal_config(Config(), make_lab()), {"mocap.port": silent.getsockname()[1]})
        (check,) = first_check(config, "cf")
    assert check.verdict == "failed" and "no frames from the optitrack server" in check.detail
