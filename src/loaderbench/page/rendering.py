"""This module renders templates, with all text escaped."""

import functools
from pathlib import Path

import jinja2

from loaderbench.common.files import write_bytes
from loaderbench.common.units import show_bytes
from loaderbench.page import charts
from loaderbench.report import columns, names, rows, steps, views
from loaderbench.report.answer import answer_of
from loaderbench.stored.metrics import METRICS

STATIC = Path(__file__).with_name("static")
TEMPLATES = Path(__file__).with_name("templates")


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    """Return an environment with the templates of `folder`, and the shared ones."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES, STATIC]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["bytes"] = show_bytes
    environment.globals |= {
        "answer_of": answer_of,
        "charts": charts,
        "columns": columns,
        "metrics": METRICS,
        "names": names,
        "row_id": rows.row_id,
        "steps": steps,
        "views": views,
    }
    return environment


def write(target: Path, template: Path, **values: object) -> None:
    page = _environment(template.parent).get_template(template.name).render(**values)
    write_bytes(target, page.encode("utf-8", "backslashreplace"))
