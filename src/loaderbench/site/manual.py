"""This module makes site pages of the project's docs."""

import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "manual" if (PACKAGE / "manual").is_dir() else PACKAGE.parents[1]
"""The README, the licence and docs/ are in the installed package, or else in the checkout."""
LINK = re.compile(r"\]\((?:docs/|\.\./)?([\w-]+)\.md")


def address_of(doc: str) -> str:
    """Return the site's address for a page of the docs, such as `kit.md#readers`."""
    return f"doc-{doc.replace('.md', '.html')}"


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
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = path.read_text(encoding="utf-8")
        yield address_of(path.name), text.partition("\n")[0].strip("# "), _html(text)


def copy_linked_files(folder: Path) -> None:
    (folder / "docs").mkdir()
    for name in ("LICENSE", "docs/site.png"):
        shutil.copyfile(ROOT / name, folder / name)
