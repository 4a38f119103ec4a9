import os
import wave

import numpy as np

from safeflie.app.session.sound import sound


def test_an_alarm_is_a_tone_handed_to_the_first_player_that_works(tmp_path, monkeypatch):
    for name, script in ("pw-play", "exit 1"), ("paplay", f'cp "$1" {tmp_path}/played.wav'):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    sound("fault").join()
    with wave.open(str(tmp_path / "played.wav")) as played:
        samples = np.frombuffer(played.readframes(2205), "<i2")
    assert 10 * np.abs(np.fft.rfft(samples)).argmax() == 1320
