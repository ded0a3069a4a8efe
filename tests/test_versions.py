"""The version matrix, and what is said of it."""

from pathlib import Path

from asv.config import Config
from made_up import case, store
from support import ROOT

from loaderbench.report import figures


def test_the_matrix_changes_each_library_alone():
    config = Config.load(str(ROOT / "asv.matrix.json"))
    environments = [config.matrix["req"] | {"python": python} for python in config.pythons]
    environments += [entry["req"] | {"python": entry["python"]} for entry in config.include]
    differences = [
        {name for name in first if first[name] != second.get(name)} - {"torchvision"}
        for first in environments
        for second in environments
    ]
    for library in ("torch", "numpy", "pillow", "python"):
        assert {library} in differences


def test_the_docs_blame_only_the_library_that_changed():
    for numpy, speed in [("1.22.4", 40), ("2.2.6", 400)]:
        store("text", case("manual", 100, 400), case("loadtxt", speed, 400), numpy=numpy)
    page = '<!-- reversal("text") --><!-- / --> <!-- versions("text") --><!-- / -->'
    filled = figures.filled_in(page, figures.Figures(Path("results")))
    assert "has 0.40× the speed of “A hand parser” with num_workers=0 on NumPy 1.22.4, " in filled
    assert "and 4.00× on NumPy 2.2.6." in filled
    assert "| 2.9.1 | 1.22.4 |  | 3.11.0 | 100 | 0.40× (" in filled
    assert "| 2.9.1 | **2.2.6** |  | 3.11.0 | 100 | 4.00× (" in filled
