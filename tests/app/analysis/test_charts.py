import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from safeflie.app.analysis import charts
from safeflie.app.analysis.signals import DERIVED
from safeflie.core.records.fields import FIELDS


@given(st.integers(0, 999), st.integers(1, 5000), st.integers(1, 300), st.floats(0, 1), st.floats(0, 1))
def test_an_envelope_is_small_and_loses_no_spike(seed, count, bins, a, b):
    rng = np.random.default_rng(seed)
    times, values = np.sort(rng.random(count)), rng.standard_cauchy(count)
    values[rng.random(count) < 0.1] = np.nan
    start, end = sorted((a, b))
    thin_times, thin = charts.envelope(times, values, start, end, bins)
    inside = values[(times >= start) & (times <= end) & np.isfinite(values)]
    assert len(thin) == len(thin_times) <= 2 * bins and (np.diff(thin_times) >= 0).all()
    assert np.isin(thin[np.isfinite(thin)], values).all()
    if len(inside):
        assert np.nanmin(thin) <= inside.min() and np.nanmax(thin) >= inside.max()


def test_a_falling_signal_stays_monotonic():
    times = np.arange(10_000.0)
    assert (np.diff(charts.envelope(times, -times, 0, 1e4, 100)[1]) < 0).all()


def test_every_field_can_be_plotted_and_the_standard_charts_have_units():
    plotted = {trace.field for chart, _ in charts.every_chart() for trace in chart.traces}
    assert plotted == {*FIELDS, *DERIVED} - {"t"}
    assert all(chart.unit for chart in (*charts.LIVE, *charts.REPORT))
