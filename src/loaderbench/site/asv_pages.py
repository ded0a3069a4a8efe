"""This module publishes asv's own pages, made to work offline and to keep names as text."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.suite.asv_plugin import damage
from loaderbench.suite.driver import write_config
from loaderbench.workloads import cache

PACKAGES = {
    "jquery": "3.3.1",
    "jquery.flot": "0.8.3",
    "flot-orderbars": "1.0.0",
    "stupid-table-plugin": "1.1.3",
    "blueimp-md5": "2.19.0",
    "bootstrap": "3.1.1",
}
LOCAL_FILES = {
    "jquery-3.3.1.min.js": "jquery/dist/jquery.min.js",
    "jquery.flot.min.js": "jquery.flot/jquery.flot.js",
    "jquery.flot.time.min.js": "jquery.flot/jquery.flot.time.js",
    "jquery.flot.selection.min.js": "jquery.flot/jquery.flot.selection.js",
    "jquery.flot.categories.min.js": "jquery.flot/jquery.flot.categories.js",
    "jquery.flot.orderBars.js": "flot-orderbars/js/jquery.flot.orderBars.js",
    "stupidtable.min.js": "stupid-table-plugin/stupidtable.min.js",
    "md5.min.js": "blueimp-md5/js/md5.min.js",
    "bootstrap.min.js": "bootstrap/dist/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap/dist/css/bootstrap.min.css",
}
"""This maps the last part of each address that asv's page loads to the local file for it."""
REMOTE = re.compile(
    r'(src|href)="https://[^"]*/([^"/]+)" integrity="[^"]*" crossorigin="anonymous"'
)
SIDE_BY_SIDE = """
if (x_coordinate_is_category) {
    graphs = graphs.filter((graph) => graph.data.some((point) => point[1] !== null));
    graphs.forEach((graph, place) => { graph.bars = {place: place}; });
    const width = options.series.bars.barWidth = 0.8 / graphs.length;
    options.hooks = {processDatapoints: [(plot, series, {points, pointsize}) => {
        const shift = width * (series.bars.place - (graphs.length - 1) / 2);
        for (let at = 0; at < points.length; at += pointsize) {
            if (points[at] !== null) points[at] += shift;
        }
    }]};
}
"""
"""This script sets the bars of one case beside each other.

asv leaves that to the orderBars plugin, which subtracts the cases' names and then draws nothing.
"""
AXIS_LABEL = "options.xaxis.axisLabel = param_names[x_coordinate_axis-1];"
EDITS = [
    ("graphdisplay.js", AXIS_LABEL, AXIS_LABEL + SIDE_BY_SIDE),
    ("asv.js", "graph_cache_max_size = 5;", "graph_cache_max_size = 1000;"),
    (
        "graphdisplay.js",
        '$("<span>").text(label)',
        '$("<span>").text(label.split("; ").filter((part) => '
        '/^(case|env|machine|numpy|python|torch)-/.test(part)).join("; ") || label)',
    ),
    ("graphdisplay.js", "$.each(item[1], ", "$.each(data.length ? item[1] : [], "),
    (
        "graphdisplay.js",
        "options.xaxis.tickLength = 0;",
        "$.extend(options.xaxis, {tickLength: 0, labelWidth: 16, labelHeight: 290});",
    ),
    (
        "graphdisplay.js",
        "handle_x_scale(options);",
        'handle_x_scale(options); $("#main-graph").toggleClass("by-case", x_coordinate_axis > 0);',
    ),
    (
        "index.html",
        "</head>",
        "<style>.by-case .flot-x-axis .flot-tick-label "
        "{writing-mode: vertical-rl; white-space: nowrap}</style></head>",
    ),
    ("graphdisplay.js", 'position: "nw",', 'container: $("#legend"),'),
    (
        "index.html",
        '<div style="position: absolute; top: 48px; left: 0; right: 0; bottom: 100px;">',
        '<div id="legend" style="position: absolute; top: 48px; right: 0; bottom: 100px; '
        'width: 28%; overflow: auto"></div>'
        '<div style="position: absolute; top: 48px; left: 0; right: 29%; bottom: 100px;">',
    ),
    ("index.html", '<li id="nav-li-regressions">', '<li id="nav-li-regressions" class="hidden">'),
]
"""Each edit is a file of asv's pages, a text in it, and the text that replaces it.

A small cache drops series from a graph, and a long legend inside the plot covers it. A series with
no point has no last one to draw as bars, and the names of bars overlap unless upright.
"""
LOOK_ALIKES = str.maketrans('<>&"', "\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}+'")


def _defused(value: Any) -> Any:
    """Replace the markup characters in a JSON value, as asv's pages do not escape names."""
    if isinstance(value, dict):
        return {_defused(key): _defused(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_defused, value))
    return value.translate(LOOK_ALIKES) if isinstance(value, str) else value


def publish(results: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary, "results")
        for path in [*results.glob("benchmarks.json"), *results.glob("*/*.json")]:
            if not damage(path):
                target = copy / path.relative_to(results)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(json.dumps(_defused(json.loads(path.read_bytes()))))
        if not (copy / "benchmarks.json").exists():
            raise UserError(f"{results / 'benchmarks.json'} is missing or damaged")
        config = write_config(
            Path(temporary),
            copy,
            html_dir=str(out.absolute()),
            project_url="../index.html",
            show_commit_url="../commits.html#",
            # asv's search for steps knows neither our ranges nor that the work has changed.
            regressions_first_commits={".*": None},
        )
        command = [sys.executable, "-m", "asv", "publish", f"--config={config}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(
            f"asv publish failed: {(done.stdout + done.stderr).strip().splitlines()[-1]}"
        )
    _fill_gaps(out)
    for name, old, new in EDITS:
        text = (out / name).read_text(encoding="utf-8")
        (out / name).write_text(text.replace(old, new), encoding="utf-8")


def _fill_gaps(out: Path) -> None:
    """Write an empty graph for each benchmark that an environment never ran.

    asv's page asks each environment for each benchmark.
    """
    graphs, index = out / "graphs", json.loads((out / "index.json").read_bytes())
    names = [f"{name}.json" for name in index["benchmarks"] if re.fullmatch(r"[\w.]+", name)]
    for folder in {path.parent for path in graphs.rglob("*.json")}:
        for name in names:
            if not (folder / name).exists():
                (folder / name).write_text("[]")


def _libraries(download: bool) -> Path | None:
    folder = cache.root() / f"asv-scripts-{digest(PACKAGES)}"
    modules, npm = folder / "node_modules", shutil.which("npm")

    def complete() -> bool:
        return all((modules / name).exists() for name in LOCAL_FILES.values())

    with cache.lock("scripts"):
        if not complete() and download and npm:
            folder.mkdir(exist_ok=True)
            (folder / "package.json").write_text(json.dumps({"dependencies": PACKAGES}))
            quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--legacy-peer-deps"]
            patience = ["--fetch-retries=0", "--fetch-timeout=30000"]
            subprocess.run([npm, "install", *quiet, *patience], cwd=folder, capture_output=True)
        return modules if complete() else None


def make_offline(out: Path, *, download: bool) -> bool:
    """Point asv's page at copies of its scripts. Without the copies, it stays as it is."""
    modules = _libraries(download)
    if not modules:
        return False
    (out / "vendor").mkdir(exist_ok=True)
    for name, source in LOCAL_FILES.items():
        shutil.copyfile(modules / source, out / "vendor" / name)
    shutil.copytree(modules / "bootstrap/dist/fonts", out / "fonts")
    page = out / "index.html"
    page.write_text(
        REMOTE.sub(r'\1="vendor/\2"', page.read_text(encoding="utf-8")), encoding="utf-8"
    )
    return True
