"""Which workload suits a user's files, when no comparison is named."""

from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.kit.codecs.arrow_batches import is_arrow
from loaderbench.kit.codecs.token_files import TOKEN_SUFFIXES, holds_documents
from loaderbench.kit.files import folders
from loaderbench.workloads import scan

SUFFIXES = {
    "images": folders.IMAGE_SUFFIXES,
    "clips": folders.AUDIO_SUFFIXES | folders.VIDEO_SUFFIXES,
    "arrays": folders.ARRAY_SUFFIXES,
    "tokens": TOKEN_SUFFIXES - folders.ARRAY_SUFFIXES,
    "text": folders.TABLE_SUFFIXES,
}
"""The earlier kind wins a tie, as text files often only describe the others."""


@scan.blaming_the_files()
def workload_for(data: Path) -> str:
    """That of the commonest kind of file. A lone table or array is a data set of rows."""
    scans = {name: scan.sample(data, suffixes, 1) for name, suffixes in SUFFIXES.items()}
    if not data.is_dir():
        scans = {n: one for n, one in scans.items() if data.suffix.lower() in SUFFIXES[n]}
        if not scans:
            raise UserError(
                f"{data}: its extension is not that of an image, a recording, an array, tokens or "
                "a table. If it is one, name the comparison, as in `loaderbench run rows`."
            )
    name = max(scans, key=lambda name: scans[name].found)
    if not scans[name].found:
        others = folders.describe_passed_over(scans[name].passed_over)
        raise UserError(
            f"{data}: it holds no image, recording, array, tokens or table. {others}".strip()
        )
    if is_arrow(example := scans[name].sample[0]):
        return "tokens" if holds_documents(example) else "rows"
    is_alone = sum(one.found for one in scans.values()) == 1
    return "rows" if is_alone and name in ("arrays", "text") else name
