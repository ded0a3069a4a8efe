"""This module renders templates with all text escaped, and finds the scripts that pages load."""

import importlib.util
from pathlib import Path

import jinja2

from loaderbench.common.units import show_bytes

STATIC = Path(__file__).with_name("static")

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["bytes"] = show_bytes


def plotly_script() -> Path:
    spec = importlib.util.find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def write(target: Path, template: str, **values: object) -> None:
    page = templates.get_template(template).render(**values)
    target.write_text(page, encoding="utf-8", errors="backslashreplace")
