"""The example notebook runs in a real kernel, with less training."""

import nbformat
from nbclient import NotebookClient

from tests.docs.pages import ROOT


def test_it_trains_flies_and_shows_its_report_and_figures(tmp_path, monkeypatch):
    for name in "TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    text = (ROOT / "examples" / "train_fly_plot.ipynb").read_text()
    assert "STEPS = 100_000" in text
    notebook = nbformat.reads(text.replace("STEPS = 100_000", "STEPS = 1024"), 4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out.data for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out]
    *flights, report, figure, own = shown
    assert [one["text/plain"].count("'completed'") for one in flights] == [1, 1]
    assert all("'violations': 0" in one["text/plain"] for one in flights)
    assert "learnt" in report["text/html"] and "image/png" in figure and "image/png" in own
