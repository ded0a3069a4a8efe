"""This module builds the whole site from stored results."""

import os
import shutil
import tempfile
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.page import rendering
from loaderbench.report import remarks, views
from loaderbench.site import advice_form, asv_pages, downloads, manual
from loaderbench.site.topics import Topic, heading_of, layout_of, reversals, topics_of, users_runs
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import Header

HERE = Path(__file__).parent
MARKER = ".loaderbench-site"
"""This file lists what a build wrote, which is all that the next one may replace or remove."""
HELPERS = {
    "address_of_doc": manual.address_of,
    "fallback": remarks.fallback,
    "heading_of": heading_of,
    "layout_of": layout_of,
}


def _asvs_pages(folder: Path, results: Path, download: bool) -> tuple[str, list[str]]:
    """Publish asv's pages, and return "offline", "online" or '' (left out), with any warning."""
    try:
        asv_pages.publish(results, folder)
    except UserError as error:
        return "", [f"asv's own pages are left out: {error}"]
    if asv_pages.make_offline(folder, download=download):
        return "offline", []
    return "online", ["asv's own pages will need the network: npm did not supply their scripts."]


def _fill(folder: Path, results: Path, journals: list[Journal], download: bool) -> list[str]:
    ran_under_asv = any(journal.header.workload for journal in journals)
    asv, warnings = _asvs_pages(folder / "asv", results, download) if ran_under_asv else ("", [])
    for static in (rendering.STATIC, HERE / "static"):
        shutil.copytree(static, folder / "static", dirs_exist_ok=True)
    topics, advice = topics_of(journals), advice_form.data(journals)
    common = {"topics": topics, "asv": asv, "has_advice": bool(advice["kinds"]), **HELPERS}

    def write(name: str, template: str, **values: object) -> None:
        rendering.write(folder / name, HERE / "templates" / template, **common, **values)

    write("index.html", "index.html", yours=users_runs(topics), reversals=reversals(topics))
    if advice["kinds"]:
        write("advice.html", "advice.html", data=advice)
    commits: dict[str, list[tuple[Topic, Header]]] = {}
    for topic in topics:
        for journal in topic.journals if not topic.is_own else ():
            commits.setdefault(journal.header.commit, []).append((topic, journal.header))
    write("commits.html", "commits.html", commits=commits)
    for name, heading, body in manual.pages():
        write(name, "doc.html", heading=heading, body=body)
    manual.copy_linked_files(folder)
    downloads.write(folder / "data", "all-results", journals)
    for topic in topics:
        for page in ("comparison", "history"):
            write(f"{page}-{topic.slug}.html", f"{page}.html", topic=topic)
        downloads.write(folder / "data", topic.slug, topic.journals, for_a_page=True)
    return warnings


def _files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def _move_in(draft: Path, out: Path) -> None:
    marker, built = out / MARKER, _files_in(draft)
    earlier = set(marker.read_text("utf-8").splitlines()) if marker.exists() else set()
    for name in sorted(built):
        # A listed folder does not say which of its files are ours, so they are only written over.
        if os.path.lexists(out / name) and not {name, name.partition("/")[0]} & earlier:
            raise UserError(f"{out / name}: the site needs this name, so rename your file")
    marker.write_text("\n".join(sorted(built | earlier)), "utf-8")
    for name in (earlier - built) & _files_in(out):
        (out / name).unlink()
    for name in built:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft / name, out / name)
    marker.write_text("\n".join(sorted(built)), "utf-8")


def build(results: Path, out: Path, *, download: bool = True) -> list[str]:
    """Build the site in `out`, and return the warnings.

    An earlier build there is replaced only once the new one is whole.
    """
    journals, skipped = views.load(results)
    if not journals:
        raise UserError(
            "\n".join([f"{results}: no stored run. `loaderbench run` makes one.", *skipped])
        )
    out = out.resolve()
    if out.exists() and not (out / MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: it holds other files, so choose an empty or new --out")
    if results.resolve().is_relative_to(out):
        raise UserError(f"{out}: it holds the results, so choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".loaderbench-") as temporary:
        draft = Path(temporary)
        warnings = _fill(draft, results, journals, download)
        _move_in(draft, out)
    return [*(f"Skipped and left as it is: {line}" for line in skipped), *warnings]
