"""Settings, metrics and strategies declare themselves, and the rest follows."""

import ast
import json
import re
from pathlib import Path

import pytest
from support import ROOT, build, cli, names_of
from torch.utils.data import DataLoader

from loaderbench import kit, workloads
from loaderbench.contract import Settings
from loaderbench.contract.overrides import SET_KEYS
from loaderbench.report import figures
from loaderbench.stored.metrics import METRICS, Metric
from loaderbench.stored.schema import Trial
from loaderbench.suite import catalog
from loaderbench.workloads import cache

RECIPE = '''"""Mine."""
from torch.utils.data import DataLoader

def make_loader(dataset, **options):
    return DataLoader(dataset, **options)

# The adapter to the suite.
ABOUT = About(title="Mine", use_when={!r}, avoid_when="Never.", runs_on={})
'''


def test_the_docs_name_every_setting_and_metric():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text(encoding="utf-8")))
    assert (set(SET_KEYS) | set(METRICS)) - named == set()


def test_the_help_of_run_explains_every_setting():
    shown = " ".join(cli("run", "--help").stdout.split())
    assert [name for name, (_, r) in SET_KEYS.items() if f"{name} {r.help}" not in shown] == []


def test_labels_and_titles_follow_the_fields():
    settings = Settings(start_method="forkserver", preload=True, step_ms=2.0, items=1000, ranks=2)
    assert settings.normalised().label("a") == "a workers=0 step_ms=2 items=1000 ranks=2"
    assert settings.work_title() == "1,000 items, batch 0, warm cache, cpu, 2 ms step, 2 ranks"
    assert settings.work() == Settings(workers=9, step_ms=2, items=1000, ranks=2).work()
    assert (settings.advisable, Settings(workers=9).advisable) == (False, True)


def test_a_figure_with_no_field_is_stored_and_summarised_under_its_name():
    trials = [Trial("a", repeat, "ok", epochs=[(10, 1 + repeat)]) for repeat in range(3)]
    for trial, faults in zip(trials, (5, 50, 7), strict=True):
        trial.set_figures({"faults": faults, "cpu_s": 2})
    assert json.loads(json.dumps(trials[0].more)) == {"faults": 5}
    assert Metric("faults", "ratio", "Page faults.").of_repeats(trials, Settings()) == 7
    assert METRICS["busy_cores"].of_repeats(trials, Settings()) == pytest.approx(1)


def test_cpu_time_is_for_one_sample_of_this_node():
    trial = Trial("a", 0, "ok", epochs=[(300, 1), (100, 1)], cpu_s=2)
    figures = [METRICS["cpu_s_per_sample"].of_trial(trial, Settings(nodes=n)) for n in (1, 2)]
    assert figures == [0.005, 0.01]


def test_every_built_in_strategy_has_a_recipe_and_a_title_of_its_own():
    for workload in workloads.discover():
        strategies = catalog.strategies(workload).values()
        assert len({one.about.title for one in strategies if one.recipe}) == len(strategies) > 0


@pytest.fixture
def own_strategy(monkeypatch):
    Path("own/metadata").mkdir(parents=True)
    monkeypatch.setenv("LOADERBENCH_STRATEGIES", "own")
    return Path("own/metadata/mine.py")


@pytest.mark.parametrize(
    ("runs_on", "message"),
    [("'fibres'", "runs_on must be"), ("THREADS", "its arguments must be literals")],
)
def test_a_wrong_declaration_is_named_with_its_line(own_strategy, runs_on, message):
    own_strategy.write_text(RECIPE.format("Always.", runs_on))
    assert f"mine.py, line 8: ABOUT: {message}" in cli("list", code=2).stderr


VARIANTS = """
VARIANTS = [Variant(name="other", docstring={!r}, imports={{"DataLoader": "loaderbench.kit"}})]
"""


def test_a_variant_prints_as_a_whole_script_and_its_text_stays_text(own_strategy):
    text = 'It ends """ early.\nimport evil\\'
    own_strategy.write_text(RECIPE.format("Always.", "'processes'") + VARIANTS.format(text))
    shown = cli("recipe", "metadata", "other").stdout
    assert ast.get_docstring(ast.parse(shown)) == text
    assert re.search(r"^from loaderbench.kit import .*DataLoader", shown, re.MULTILINE)
    assert not re.search(r"^from torch.* import .*DataLoader", shown, re.MULTILINE)


def test_a_variant_is_measured_with_its_change_and_leaves_its_file_as_it_was():
    folder = cache.generated(workloads.get("arrays"), "", 8)
    varied, plain = (build("arrays", name, folder)[0] for name in ("kit-loader", "np-load-torch"))
    assert (type(varied.loader), type(plain.loader)) == (kit.DataLoader, DataLoader)
    assert names_of("patches", "zarr-large")["make_loader"].keywords == {"large": True}
    assert "large=True," in cli("recipe", "patches", "zarr-large").stdout
    assert [names_of(w, "list")["ABOUT"].distributed for w in ("ranks", "metadata")] == [
        True,
        False,
    ]


def test_a_declarations_text_stays_text_in_the_script(own_strategy):
    own_strategy.write_text(RECIPE.format('"""\nimport evil\r\x0cimport evil', "'processes'"))
    shown = cli("recipe", "metadata", "mine").stdout
    assert [line for line in shown.splitlines() if "evil" in line] == [
        '# Use it when: """ import evil  import evil'
    ]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *sorted(
            f"docs/{p.name}" for p in ROOT.glob("docs/*.md") if b"<!-- / -->" in p.read_bytes()
        ),
    ],
)
def test_the_figures_in_the_docs_are_those_of_the_stored_runs(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    emptied = figures.PLACE.sub(r"\1\3", text)
    assert emptied != text
    assert figures.filled_in(emptied, figures.Figures(ROOT / "results")) == text, "run make figures"
