"""These helpers serve SPDL and TorchCodec, which import without FFmpeg but then fail on a file."""

from collections.abc import Sequence

from loaderbench.kit.files.errors import MissingLibrary

ADVICE = (
    "FFmpeg's shared libraries are missing: apt-get install ffmpeg, or in a conda environment, "
    "conda install -c conda-forge ffmpeg"
)


def require_for_spdl() -> None:
    """Raise `MissingLibrary` unless SPDL can decode.

    >>> from contextlib import suppress
    >>> with suppress(ImportError):
    ...     require_for_spdl()
    """
    import spdl.io

    try:
        spdl.io.utils.get_ffmpeg_versions()
    except RuntimeError:
        raise MissingLibrary(ADVICE) from None


def require_for_torchcodec() -> None:
    """Raise `MissingLibrary` unless TorchCodec can decode sound and video.

    >>> from contextlib import suppress
    >>> with suppress(ImportError):
    ...     require_for_torchcodec()
    """
    import torchcodec

    if not torchcodec.ffmpeg_major_version:
        raise MissingLibrary(ADVICE)


def resizing_filters(box: Sequence[int], whole: Sequence[int], size: Sequence[int]) -> str:
    """Return FFmpeg filters that cut `box` from a JPEG, and resize it to RGB of this `size`.

    `box` is top, left, height and width, and `whole` is the JPEG's height and width.

    A JPEG has one colour for 2×2 pixels, and FFmpeg shifts the colours of a crop with an odd edge.
    So an even crop gets a colour for each pixel first. An odd last row repeats the one above it.

    >>> resizing_filters((3, 3, 10, 10), (48, 64), (8, 8)).split(",")[0]
    'crop=16:16:0:0'
    """
    top, left, height, width = box
    y, x = (max(0, start - 2) // 2 * 2 for start in (top, left))
    rows = max(1, (min(whole[0], top + height + 3) - y) // 2 * 2)
    columns = max(1, (min(whole[1], left + width + 3) - x) // 2 * 2)
    filters = [f"crop={columns}:{rows}:{x}:{y}"] if min(rows, columns) > 1 else []
    filters += ["scale=flags=bilinear", "format=yuvj444p"]
    if min(rows, columns) > 1 and (y + rows < top + height or x + columns < left + width):
        filters += [f"pad={columns + 1}:{rows + 1}", "fillborders=right=1:bottom=1:mode=smear"]
    elif min(rows, columns) == 1:
        x = y = 0
    filters.append(f"crop={width}:{height}:{left - x}:{top - y}")
    return ",".join(
        [*filters, f"scale={size[1]}:{size[0]}:flags=bilinear+full_chroma_int", "format=rgb24"]
    )
