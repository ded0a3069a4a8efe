"""These are the photos and the text that the planted pipelines read."""

import os
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from PIL import Image

CLASSES, OF_A_CLASS = 8, 32
TEXT = "\n".join(topics.values())
"""Python's own language reference is about 700 KB of English."""


def photos() -> Path:
    """Return a folder with a subfolder for each class, of small copies of ImageNet's photos."""
    folder = Path(tempfile.gettempdir(), "planted-photos-train")
    files = sorted(Path(os.environ["PHOTOS"]).glob("*.JPEG"))[::3]
    for number, file in enumerate(files[: CLASSES * OF_A_CLASS]):
        copy = folder / str(number // OF_A_CLASS) / f"{number:03}.jpg"
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            image = Image.open(file).convert("RGB")
            image.thumbnail((128, 128))
            image.save(copy, quality=90)
    return folder
