"""This module makes site pages of the project's docs, where the site is built in a checkout."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[3]
LINK = re.compile(r"\]\((?:docs/|\.\./)?([\w-]+)\.md")


def sources() -> list[Path]:
    if not (CHECKOUT / "docs/results.md").exists():
        return []
    return [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def _html(markdown: str) -> str:
    parser = MarkdownIt("js-default")
    text = LINK.sub(r"](doc-\1.html", re.sub(r"<!-- .*? -->", "", markdown))
    tokens = parser.parse(text)
    for token, following in itertools.pairwise(tokens):
        if token.type == "heading_open":  # as GitHub names them
            token.attrSet("id", re.sub(r"[^\w -]", "", following.content.lower()).replace(" ", "-"))
    return str(parser.renderer.render(tokens, parser.options, {}))


def pages() -> Iterator[tuple[str, str, str]]:
    """Yield the file name, the heading and the HTML body of each page of the docs."""
    for path in sources():
        text = path.read_text(encoding="utf-8")
        yield f"doc-{path.stem}.html", text.partition("\n")[0].strip("# "), _html(text)


def copy_linked_files(folder: Path) -> None:
    if sources():
        (folder / "docs").mkdir()
        for name in ("LICENSE", "docs/site.png"):
            shutil.copyfile(CHECKOUT / name, folder / name)
