import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_yaml
from safeflie.core.files.tables import read_table, spreadsheet_text
from safeflie.tasks.waypoints import load_waypoints


def saved(folder, text):
    (folder / "file").write_bytes(text.encode())
    return folder / "file"


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n0.5,-2\n1234.5,4\n",
        "\ufeffA ; B\r\n0,5;-2\r\n1234,5;4\r\n;\r\n",
        "My flight\n\nb\ta\tnote\n−2\t.5\thello\n# a remark\n4\t1234,5\t\n",
        '"a","b",\n"0.5","-2",\n"1234.5","4",\n',
        "# a b\n  5e-1   -2\n  1234.5 +4",
        "a [m],b\nm,(s)\n0.5,-2\n1234.5,4\n",
    ],
)
def test_tables_read_alike_however_they_were_saved(tmp_path, text):
    table = read_table(saved(tmp_path, text), "ab")
    assert {name: values.tolist() for name, values in table.columns.items()} == {
        "a": [0.5, 1234.5],
        "b": [-2, 4],
    }


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_numbers_keep_every_digit(tmp_path_factory, values, separator):
    text = "".join(f"{value}{separator}0\n" for value in ["a", *values])
    assert read_table(saved(tmp_path_factory.mktemp("t"), text), "a").columns["a"].tolist() == values


def test_a_spreadsheet_error_is_a_missing_value_not_a_comment(tmp_path):
    table = read_table(saved(tmp_path, "a,b\n#DIV/0!,1\n2,#N/A\n"), "ab")
    np.testing.assert_equal(table.columns, {"a": [np.nan, 2], "b": [1, np.nan]})


@pytest.mark.parametrize(
    "text", ["0.5,-2\n1,4\n", "# lap\n\n0,5;-2;\n1;4;\n", "0.5 -2\n1 4", "P A,b\n.5,-2\n1,4"]
)
def test_columns_are_found_by_an_alias_or_without_a_header(tmp_path, text):
    table = read_table(saved(tmp_path, text), "ab", aliases={"a": ["p_a"]}, unnamed=["tab", "ab"])
    assert {name: values.tolist() for name, values in table.columns.items()} == {"a": [0.5, 1], "b": [-2, 4]}
    assert table.lines[-1] == len(text.splitlines())


def test_one_column_shows_that_the_commas_of_another_mark_decimals(tmp_path):
    table = read_table(saved(tmp_path, "x;z\n0,512;1,250\n"), "xz")
    assert table.columns["z"].tolist() == [1.25]


def test_untidy_rows_keep_their_lines(tmp_path):
    text = "Lap 1\na;note;b\nmm;;s\n0,5;no. 1;\n# pause\n;;\n\n;;-2,25\n"
    table = read_table(saved(tmp_path, text), "ab")
    np.testing.assert_equal(table.columns, {"a": [0.5, np.nan], "b": [np.nan, -2.25]})
    assert (list(table.lines), table.units) == ([4, 8], {"a": "mm", "b": "s"})


def test_words_stand_for_numbers(tmp_path):
    table = read_table(saved(tmp_path, "a,b\n Task ,1\n3,2\n"), "ab", words={"a": {"task": 5}})
    assert table.columns["a"].tolist() == [5, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;0\n", "line 2.*decimals or thousands"),
        ("a;b\n0,5;0\n1.234;0\n", "line 3.*decimals or thousands"),
        ('a,b\n"1,234.5",0\n', "line 2.*not a number"),
        ("a,b\n0,5,1\n", "line 2: 3 values"),
        ("a,b\n1,2\nabout 1,2\n", "line 3.*not a number"),
        ("a,b,A\n1,2,3\n", "2 columns are named"),
        ("a,c\n1,2\n", "not found: b"),
        ("a,b\n", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, text), "ab")


def test_text_for_a_spreadsheet_is_no_formula():
    assert [spreadsheet_text(text) for text in ("=1+1", "@x", "lap 1")] == ["'=1+1", "'@x", "lap 1"]


@pytest.mark.parametrize("text", ["a:\n\tb: 1\n  c: 2\n", "```yaml\na:\n\xa0\xa0b:\xa01\n  c: 2\n```\n"])
def test_yaml_with_tabs_or_from_a_web_page(tmp_path, text):
    assert read_yaml(saved(tmp_path, text)) == {"a": {"b": 1, "c": 2}}


def test_waypoints_are_passed_on_time_in_any_unit_without_overshoot(tmp_path):
    text = "time,x,y,z\nms,mm,cm,m\n1000,0,0,1\n3000,500,20,1\n4000,500,-20,1.5\n"
    reference, end, *_ = load_waypoints(saved(tmp_path, text))
    assert end == 3
    assert reference.sample(np.array([0.0, 2, 9]))[:, 0] == pytest.approx(
        np.array([[0, 0, 1], [0.5, 0.2, 1], [0.5, -0.2, 1.5]])
    )
    assert reference.sample(np.linspace(0, 3, 200))[:, 0, 0].max() <= 0.5 + 1e-12


def test_waypoints_without_times_are_flown_gently(tmp_path):
    reference, end, *_ = load_waypoints(saved(tmp_path, "x,y,z\n0,0,1\n2,0,1\n"))
    samples = reference.sample(np.linspace(0, end, 500))
    assert samples[-1, 0] == pytest.approx([2, 0, 1]) and np.abs(samples[:, 1]).max() <= 0.8 + 1e-9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,y,z\n#REF!,0,0,1\n1,0,0,1\n2,0,0,1\n", "line 2: t needs a number"),
        ("t,x,y,z\n1,0,0,1\n1,0.5,0,1\n", "line 3: t must increase"),
        ("x,y,z\n500,0,750\n", "are these metres"),
        ("x [ft],y,z\n1,0,1\n", "'ft'"),
    ],
)
def test_bad_waypoints_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_waypoints(saved(tmp_path, text))


@pytest.mark.parametrize("last_note", ["", '"door'])
def test_a_stray_quote_swallows_no_rows(tmp_path, last_note):
    with pytest.raises(InputError, match="quote that opens on line 3"):
        read_table(saved(tmp_path, f'a,note\n1,\n2,"gate\n3,\n4,{last_note}\n'), "a")
    assert read_table(saved(tmp_path, 'a,note\n1,"two\nlines"\n2,5" wide\n'), "a").columns["a"].tolist() == [
        1,
        2,
    ]


def test_an_endless_header_is_refused(tmp_path):
    with pytest.raises(InputError, match="no header within"):
        read_table(saved(tmp_path, ("(" + " " * 195 + "a,") * 5000), "a")


def test_a_unit_may_end_a_name_and_a_plain_name_comes_first(tmp_path):
    text = "Time_ms,pos_x_mm,y/cm,z_s,z,speed_m\n1,2,3,4,5,6\n"
    table = read_table(saved(tmp_path, text), "txyz", aliases={"t": ["time"], "x": ["pos_x"]})
    assert table.units == {"t": "ms", "x": "mm", "y": "cm", "z": ""} and table.columns["z"] == [5]
    assert table.unused == ["z_s", "speed_m"]


@pytest.mark.parametrize(
    "last", ["0.75\n", "3,", "3,0.2", "3,1e\n", "Logging stopped\n\n", "3,0.25,7\n", "\0\0\0"]
)
def test_a_recordings_cut_or_stray_last_line_costs_that_line(tmp_path, last):
    whole = "a,b\n1,0.25\n2,-0.75"
    table = read_table(saved(tmp_path, f"{whole}\n{last}"), "ab", recording=True)
    assert (table.columns["b"].tolist(), table.notes) == (
        [0.25, -0.75],
        ["line 4 is cut off or stray, and is left out"],
    )
    assert not read_table(saved(tmp_path, whole), "ab", recording=True).notes
    with pytest.raises(InputError, match="line 4"):  # anywhere else, the file is in doubt
        read_table(saved(tmp_path, f"{whole}\n0.75\n4,0.5\n"), "ab", recording=True)
