import pytest

from safeflie.core.config import Config, load_config, override, save_config
from safeflie.core.errors import InputError


def from_text(tmp_path, text, *settings):
    (tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(tmp_path / "config.yaml", settings)


@pytest.mark.parametrize(
    "text",
    [
        "filter:\n  lookahead: 5\n  objective: one-step\n",
        "\ufeff# mine\r\nFilter:\r\n  LookAhead: 5\r\n  objective: One_Step\r\ntask:\r\n",
        "filter.lookahead: 05\nfilter.objective: 'one-step'\n",
    ],
)
def test_a_file_reads_the_same_however_it_is_typed(tmp_path, text):
    assert from_text(tmp_path, text) == override(
        Config(), {"filter.lookahead": 5, "filter.objective": "one-step"}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filter:\n  lookahed: 5", "unknown key 'filter.lookahed' .*'filter.lookahead'"),
        ("lookahead: 5", "did you mean 'filter.lookahead'"),
        ("rate: 50\nrate: 100", "line 2: 'rate' is given twice"),
        ("limits.speed: 1\nlimits: {speed: 2}", "'limits.speed' is given twice"),
        ("limits.speed: 1\nlimits: 2", "both as a value and as a section"),
        ("rate: !!int [1]", "expected a scalar"),
        ("rate: !!float ''", "not valid YAML"),
        ("rate: 1000", "rate: .*100"),
        ("rate: .nan", "rate: "),
        ("filter: {lookahead: yes}", "needs a number"),
        ("arena: {min: [0, 0]}", "arena.min: needs three numbers"),
        ("arena: {min: [0, 0, 2], max: [1, 1, 1]}", "z runs from 2 to 1"),
        ("- 1", "expected 'key: value'"),
        ("rate: !!python/object/apply:os.getcwd []", "constructor"),
        ("rate: " + "[" * 5000, "over the limit"),
        ("a: &a [*a]", "contains itself"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "over the limit",
        ),
        ("#" * 300_000, "over the limit"),
        (b"rate: \xff", "UTF-8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)


def test_paths_in_a_file_are_relative_to_it_and_typed_ones_to_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    config = from_text(tmp_path, "model: a.yaml\ncontroller: c.py:act", "task.waypoints=w.csv")
    assert (config.model, config.controller) == (tmp_path / "a.yaml", f"{tmp_path}/c.py:act")
    assert config.task.waypoints == tmp_path / "here" / "w.csv"


def test_a_saved_config_loads_again_and_is_never_overwritten(tmp_path):
    config = load_config(
        settings=["filter.slew=.inf", "log.tag=no: 1", "arena.max=[1, 1, 2]", "task.size=0.5"]
    )
    save_config(config, tmp_path / "saved.yaml")
    assert load_config(tmp_path / "saved.yaml") == config
    with pytest.raises(InputError, match="already exists"):
        save_config(Config(), tmp_path / "saved.yaml")


def test_an_empty_section_hides_no_dotted_key(tmp_path):
    assert from_text(tmp_path, "limits.speed: 0.5\nlimits:\n").limits.speed == 0.5


def test_names_that_look_like_numbers_stay_as_typed(tmp_path):
    config = from_text(tmp_path, "mocap: {body: 01}\nlog: {tag: 1.10}\nrate: 050\nlimits: {speed: 1.50}")
    assert (config.mocap.body, config.log.tag, config.rate, config.limits.speed) == ("01", "1.10", 50, 1.5)
    save_config(config, tmp_path / "again.yaml")
    assert load_config(tmp_path / "again.yaml") == config
    assert load_config(settings=["mocap.body=007"]).mocap.body == "007"


def test_only_the_bare_word_names_the_shipped_policy(tmp_path):
    assert str(from_text(tmp_path, "train: {initial_policy: Policy}").train.initial_policy) == "policy"
    assert (
        from_text(tmp_path, "train: {initial_policy: a/policy}").train.initial_policy == tmp_path / "a/policy"
    )


def test_odd_paths_are_kept_or_refused():
    assert load_config(settings=["model=~no-such-user/m.yaml"]).model.name == "m.yaml"
    with pytest.raises(InputError, match="UTF-8"):
        load_config(model="caf\udce9/m.yaml")
