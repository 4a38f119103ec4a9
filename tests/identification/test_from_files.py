import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lsim, savgol_filter
from scipy.spatial.transform import Rotation

from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config
from safeflie.core.drone.model import load_model
from safeflie.core.errors import InputError
from safeflie.identification.from_files import identify_files
from safeflie.identification.text import identify_rows
from safeflie.logs.export import export_csv
from safeflie.logs.reader import read_log
from tests import recordings
from tests.recordings import recording, write
from tests.rough import Rough, flight

CIRCLE, EIGHT = "nanobench/B2_circle_fast_rep1.csv", "nanobench/B3_figure8_fast_rep1.csv"


def identify(folder, columns, picture=False, **options):
    path, column_map = write(folder, columns)
    return identify_files([path], folder / "model.yaml", column_map, picture=picture, **options)


def check_known_drone(result):
    assert result["flyable"]
    for response in result["response"]:
        lag = response["lag"] + 2 * response["damping"] / response["frequency"] + result["delay"]
        assert response["gain"] == pytest.approx(recordings.GAIN, rel=0.06)
        assert lag == pytest.approx(recordings.LAG + recordings.DELAY, abs=0.02)
        assert response["drag"] == pytest.approx(recordings.DRAG, abs=0.1)
    assert result["hover_thrust"] == pytest.approx(recordings.HOVER, rel=0.005)
    assert result["bias"] == pytest.approx([recordings.TRIM, recordings.TRIM, 0], abs=0.02)


def test_a_known_drone_is_recovered_and_its_bound_holds_on_another_flight(tmp_path):
    other, _ = write(tmp_path, recording(30, seed=1), "other.csv")
    result = identify(tmp_path, recording(), picture=True, tests=[other])
    check_known_drone(result)
    assert result["tests"][0]["held"] and max(result["margin"]) < 0.03
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
    model = load_model(result["model"])
    assert len(model.sources) == 1 and model.sources[0].startswith("flight.csv")
    assert (model.accelerations <= model.covered.acceleration).all() and max(model.covered.acceleration) < 3
    setup = prepare(load_config(model=result["model"], controller="pid"))
    assert (setup.tick.model.accelerations <= model.accelerations).all()
    assert any("calibrate" in notice for notice in setup.notices)


def test_glitches_gaps_and_a_bad_clock_do_not_change_the_model(tmp_path):
    columns, rng = recording(), np.random.default_rng(0)
    for row in range(500, 6000, 400):
        columns["x"][row : row + rng.integers(1, 4)] += rng.choice([0.006, -0.05, 2])
        columns["y"][row + 50 :] += 0.01
        columns["yaw"][row + 100 : row + 103] += np.pi
        for axis in "xyz":
            columns[axis][row + 200 : row + 205] = rng.choice([0, np.nan])
            columns[axis][row + 300 : row + 304] = columns[axis][row + 300]
    columns["x"][np.isnan(columns["y"])] = np.nan
    columns["t"] = np.round(columns["t"] * 64) / 64
    kept = np.delete(np.arange(len(columns["t"])), np.s_[3020:3090])
    result = identify(tmp_path, {name: values[kept] for name, values in columns.items()})
    check_known_drone(result)
    assert max(result["margin"]) < 0.05
    assert any("glitches" in notice for notice in result["notices"])


@pytest.mark.parametrize(
    ("factors", "named"),
    [
        ({"roll": -1}, "sign of roll"),
        ({"pitch": -1}, "sign of pitch"),
        ({"roll": -1, "pitch": -1}, "both roll and pitch"),
        ({"yaw": -1}, "sign of its heading"),
        ({"z": -1}, "its sign is wrong"),
        ({"roll": np.pi / 180, "pitch": np.pi / 180}, "rad read as deg"),
        ({"roll": 180 / np.pi}, "looks like deg"),
        (dict.fromkeys("xyz", 1000), "looks like mm"),
        (dict.fromkeys("xyz", 3.28), "of the position, is wrong"),
        ({"t": 1000}, "looks like ms"),
        ({"thrust": 1 / 65535}, "unit is wrong"),
    ],
)
def test_a_wrong_sign_or_unit_is_named_and_not_fitted(tmp_path, factors, named):
    columns = {name: factors.get(name, 1) * values for name, values in recording(20).items()}
    with pytest.raises(InputError, match=named):
        identify(tmp_path, columns)
    assert not (tmp_path / "model.yaml").exists()


@pytest.mark.parametrize(
    ("options", "reason"), [({"seconds": 20, "size": 0.1}, "too tame"), ({"seconds": 5}, "too little data")]
)
def test_flights_that_cannot_support_a_model_get_a_reason_and_advice(tmp_path, options, reason):
    result = identify(tmp_path, recording(**options))
    assert not result["flyable"] and result["model"] is None and not (tmp_path / "model.yaml").exists()
    assert reason in result["reasons"][0] and "safeflie calibrate" in result["reasons"][0]
    assert ("Model", "not written") in identify_rows(result)


def test_a_heavy_drone_gets_its_horizontal_result_but_may_not_fly(tmp_path):
    result = identify(tmp_path, recording(25, hover=0.88))
    assert np.isfinite(result["margin"]).tolist() == [True, True, False]
    with pytest.raises(InputError, match="no climb authority"):
        prepare(load_config(model=result["model"], controller="pid"))


def test_flights_of_two_drones_and_a_test_on_the_source_are_refused(tmp_path):
    light, column_map = write(tmp_path, recording(10, hover=0.45), "light.csv")
    heavy, _ = write(tmp_path, recording(10), "heavy.csv")
    with pytest.raises(InputError, match="not the same drone"):
        identify_files([light, heavy], tmp_path / "m.yaml", column_map)
    with pytest.raises(InputError, match="given twice"):
        identify_files([light], tmp_path / "m.yaml", column_map, tests=[light])


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "model.png").write_text("mine")
    assert identify(tmp_path, recording(12), picture=True)["picture"].endswith("model-2.png")
    assert (tmp_path / "model.png").read_text() == "mine"
    with pytest.raises(InputError, match="already exists"):
        identify(tmp_path, recording(12))


def test_a_log_is_modelled_through_its_shaper_and_its_export_as_it_was_sent(tmp_path):
    flight(Rough("bang-bang"), tmp_path / "a.mcap", task__duration=20)
    export_csv(read_log(tmp_path / "a.mcap").records, tmp_path / "a.csv")
    logged, exported = (
        identify_files([tmp_path / name], tmp_path / f"{name}.yaml", picture=False)
        for name in ("a.mcap", "a.csv")
    )
    assert logged["shaping"] and logged["response"][0]["gain"] == pytest.approx(1, abs=0.04)
    assert exported["shaping"] is None and exported["response"][0]["gain"] == pytest.approx(1.07, abs=0.06)
    assert not logged["proved"] and exported["hover_thrust"] == pytest.approx(
        logged["hover_thrust"], rel=0.01
    )
    assert logged["hover_thrust"] == pytest.approx(0.691, rel=0.02)  # with 2 g of markers


def test_a_bad_file_among_many_is_named_and_skipped(tmp_path):
    good, column_map = write(tmp_path, recording(20))
    wrong, _ = write(tmp_path, recording(10, seed=1) | {"roll": -recording(10, seed=1)["roll"]}, "wrong.csv")
    (tmp_path / "empty.csv").write_text("")
    result = identify_files(
        [wrong, tmp_path / "empty.csv", good],
        tmp_path / "m.yaml",
        column_map,
        [tmp_path / "no.csv"],
        picture=False,
    )
    assert result["flyable"] and len(load_model(result["model"]).sources) == 1
    skipped = [why for name, why in identify_rows(result) if name == "Skipped"]
    assert all(any(name in why for why in skipped) for name in ("wrong.csv", "empty.csv", "no.csv"))


def test_a_copy_is_skipped_and_a_flight_that_leaves_no_tube_is_named(tmp_path):
    good, column_map = write(tmp_path, recording(30))
    copy, _ = write(tmp_path, recording(30), "copy.csv")
    blown, times = recording(20, seed=1), np.arange(2400) * recordings.STEP
    blown["x"] += 0.6 * (1 - np.cos(2 * np.pi * np.clip((times - 10) / 3, 0, 1)))
    result = identify_files(
        [good, copy, write(tmp_path, blown, "blown.csv")[0]], tmp_path / "m.yaml", column_map, picture=False
    )
    assert result["flyable"] and len(load_model(result["model"]).sources) == 1
    copied, at_fault = result["skipped"]
    assert "a copy of" in copied and "blown.csv" in at_fault and "leaves no tube" in at_fault


def test_an_axis_without_a_bound_excuses_no_break(tmp_path):
    pushed, times = recording(20, size=0.5, hover=0.91, seed=1), np.arange(2400) * recordings.STEP
    pushed["x"] += 0.1 * (1 - np.cos(np.pi * np.clip((times - 12) / 0.6, 0, 1)))
    tests = [write(tmp_path, pushed, "pushed.csv")[0]]
    (test,) = identify(tmp_path, recording(30, hover=0.91), tests=tests, picture=False)["tests"]
    assert test["breaks"] and not any(each["after"] for each in test["breaks"])


def test_a_calibration_of_an_earlier_release_keeps_its_vertical_speed(tmp_path):
    log = Path(__file__).parents[1] / "fixtures" / "0.2.0" / "calibration.mcap"
    assert identify_files([log], tmp_path / "m.yaml", picture=False)["speed"][2] > 0.78


def test_a_test_tells_a_push_from_commands_that_the_filter_would_not_have_sent(tmp_path):
    pushed, times = recording(20, seed=1), np.arange(2400) * recordings.STEP
    pushed["x"] += 0.1 * (1 - np.cos(np.pi * np.clip((times - 12) / 0.6, 0, 1)))  # shoved by 20 cm
    wild = recording(20, size=3, seed=2)
    wild["roll"], wild["pitch"] = 1.5 * wild["roll"], 1.5 * wild["pitch"]
    tests = [
        write(tmp_path, columns, name)[0] for columns, name in ((pushed, "pushed.csv"), (wild, "wild.csv"))
    ]
    after_push, after_wild = identify(tmp_path, recording(), tests=tests)["tests"]
    first = after_push["breaks"][0]
    assert 12 < first["t"] < 12.5 and first["after"] is None and 1 < first["bound_use"] < 10
    assert after_wild["breaks"] and all(each["after"] for each in after_wild["breaks"])


def residual_by_other_means(path, result):
    """RMS over x and y, from the raw columns with scipy's smoothing differentiator, over the whole time aloft."""
    data, response = np.genfromtxt(path, delimiter=",", names=True), result["response"][0]
    data = data[(data["pz"] > 0.25) & (data["pid_controller_cmd_thrust"] > 0)]
    data = data[: np.argmax(np.append(np.diff(data["t"]) > 0.05, True)) + 1]
    angles = [data["yaw"], -np.radians(data["pid_controller_pitch"]), np.radians(data["pid_controller_roll"])]
    lift = 9.81 * data["pid_controller_cmd_thrust"] / 65535 / result["hover_thrust"]
    asked = Rotation.from_euler("ZYX", np.transpose(angles)).apply([0, 0, 1]) * lift[:, None]
    w, times, errors = response["frequency"], 0.01 * np.arange(len(data)), []
    lags = (
        [response["gain"] * w * w],
        np.polymul([response["lag"], 1], [1, 2 * response["damping"] * w, w * w]),
    )
    for axis, name in enumerate(["px", "py"]):
        velocity, acceleration = (savgol_filter(data[name], 21, 3, order, 0.01) for order in (1, 2))
        late = np.interp(times - result["delay"], times, asked[:, axis])
        errors.append(lsim(lags, late, times)[1] - response["drag"] * velocity - acceleration)
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("fitted", "tested"), [(CIRCLE, EIGHT), (EIGHT, CIRCLE)])
def test_one_nanobench_flight_bounds_the_other(shared_flights, tmp_path, fitted, tested):
    result = identify_files(
        [shared_flights / fitted], tmp_path / "m.yaml", "nanobench", [shared_flights / tested], picture=False
    )
    (test,) = result["tests"]
    assert max(result["margin"][:2]) <= 0.095  # of which 1 cm is for the accuracy and the hardships
    # Of the centre of mass. The markers, 16 mm above it, wobble less: theirs is 0.215.
    assert max(test["residual"][:2]) <= 0.235 and max(test["bound_use"][:2]) <= 1
    # The other differentiator lets more of the quick errors through, so it reads a little higher.
    reported = np.sqrt(np.mean(np.square(test["residual"][:2])))
    assert 1 <= residual_by_other_means(shared_flights / tested, result) / reported <= 1.3
    assert len(result["reasons"]) == 1 and result["reasons"][0].startswith("no climb authority")


def test_the_phoenix_log_is_read_and_refused_for_its_noise(shared_flights, tmp_path):
    result = identify_files([shared_flights / "phoenix/attitude_seed42_log2.csv"], tmp_path / "m.yaml")
    assert result["seconds"] > 20 and "position is too noisy" in result["reasons"][0]


def test_the_command_prints_json_and_exits_by_the_verdict(cli_here, tmp_path):
    path, column_map = write(tmp_path, recording(20, hover=0.88))
    done = cli_here("identify", path, "--columns", column_map, "--out", "m.yaml", "--json")
    assert done.returncode == 1 and json.loads(done.stdout)["margin"][2] is None
    assert "no climb authority" in done.stderr
    done = cli_here("identify", path, "--out", "other.yaml")
    assert done.returncode == 2 and "--columns" in done.stderr
