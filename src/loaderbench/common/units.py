"""These helpers parse and format sizes, counts and ratios as people write them."""

import re

from loaderbench.common.errors import UserError

MIB = 2**20
GIB = 2**30
LEAST_PLAIN_BYTES = 256 * MIB
"""A smaller number without a unit was surely meant as GiB, MiB or KiB."""
MOST_BYTES = 2**60
MOST_ITEMS = 10**12


def parse_bytes(text: str, least_plain: int = LEAST_PLAIN_BYTES) -> int:
    """Parse a size such as '16G', '512 MiB' or '1.5GB' into bytes. All units are binary."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?B?|(B))?", text.strip().upper())
    size = float(match[1]) * 1024 ** " KMGT".index(match[2] or " ") if match else 0
    if not match or not 1 <= size <= MOST_BYTES:
        raise UserError(f"{text!r} is not a size: write it like 16G or 512M")
    if not (match[2] or match[3]) and size < least_plain:
        raise UserError(f"{text!r} has no unit: write it like {match[1]}G or {match[1]}M")
    return int(size)


def parse_count(text: str) -> int:
    """Parse a count such as '8M', '1.5k' or '8,000,000'."""
    match = re.fullmatch(r"(\d{1,3}(?:[, _]\d{3})+|\d+(?:\.\d+)?)\s*([KMB]?)", text.strip().upper())
    digits = match[1].replace(",", "").replace(" ", "").replace("_", "") if match else "0"
    count = float(digits) * 1000 ** " KMB".index(match[2] or " ") if match else 0
    if not match or not 1 <= count <= MOST_ITEMS or ("." in digits and not match[2]):
        raise UserError(f"{text!r} is not a count: write it like 8M or 8000000")
    return round(count)


def show_bytes(count: float) -> str:
    if abs(count) >= 10 * GIB:
        return f"{count / GIB:,.1f} GiB"
    if 0 < count < 1000:
        return f"{count:,.0f} bytes"
    if 0 < count < MIB:
        return f"{count / 1024:,.0f} KiB"
    return f"{round(count / MIB):,.0f} MiB"


def show_ratio(ratio: float) -> str:
    digits = 0 if ratio >= 100 else 1 if ratio >= 10 else 2 if ratio >= 0.1 else 3
    return f"{ratio:.{digits}f}×"


def show_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"
