"""This module counts a process tree's mapped file pages, whatever other trees map the files."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

MAPPING = re.compile(
    rb"^\w+-\w+ \S+ \w+ \S+ \d+ +(/[^\n]*)\n.*?^Rss: +(\d+).*?^Anonymous: +(\d+)",
    re.MULTILINE | re.DOTALL,
)


def resident_file_bytes(pids: list[int]) -> int:
    """Sum the mapped files, each at the most of it that one of the processes has resident.

    PSS would share torch's libraries out among all the trials that are alive at once.
    """
    most: Counter[bytes] = Counter()
    for pid in pids:
        own: Counter[bytes] = Counter()
        with suppress(OSError):
            for name, rss, copied in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_bytes()):
                if not (name.endswith(b" (deleted)") or name.startswith(b"/dev/")):
                    own[name] += int(rss) - int(copied)
        most |= own
    return most.total() * 1024
