"""This module replaces a mirror's links with real folders and files, so it can be written to."""

import os
import shutil
from contextlib import suppress

from loaderbench.gate.side import is_within


def link_entries(source: str, folder: str) -> None:
    """Make a folder with a link to each entry of the source."""
    os.mkdir(folder)
    with suppress(OSError):  # a folder above the user's may be closed to listing
        for name in os.listdir(source):
            os.symlink(os.path.join(source, name), os.path.join(folder, name))


def link_files(source: str, folder: str, top: str) -> None:
    """Make real folders with a link to each file, as a walk does not enter a linked folder."""
    os.mkdir(folder)
    for entry in list(os.scandir(source)):
        place = os.path.join(folder, entry.name)
        if is_plain_folder(entry, top):
            link_files(entry.path, place, top)
        else:
            os.symlink(entry.path, place)


def is_plain_folder(entry: "os.DirEntry[str]", top: str) -> bool:
    """Tell whether to enter a folder. Environments, git's files and the mirrors stay links."""
    if not entry.is_dir(follow_symlinks=False) or not os.access(entry.path, os.R_OK | os.X_OK):
        return False
    marks = (os.path.join(entry.path, name) for name in ("pyvenv.cfg", "conda-meta"))
    return not (
        entry.name == ".git" or is_within(top, entry.path) or any(map(os.path.exists, marks))
    )


def _followed(path: str, top: str) -> str:
    """Return the same place, in a folder of the mirror's own, past any link within the mirror."""
    place = os.path.join(own_folder(os.path.dirname(path), top), os.path.basename(path))
    if os.path.islink(place) and os.path.exists(place):
        target = os.path.normpath(os.path.join(os.path.dirname(place), os.readlink(place)))
        if is_within(target, top):
            return _followed(target, top)
    return place


def own_folder(path: str, top: str) -> str:
    """Replace each link on the way to a folder of the mirror. Return where the folder is."""
    if path == top:
        return top
    place = _followed(path, top)
    if os.path.islink(place) and os.path.isdir(place):
        draft = f"{top}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        link_files(os.path.realpath(place), draft, top)
        os.unlink(place)
        os.rename(draft, place)
    return place


def own_file(path: str, top: str, *, keep_content: bool) -> None:
    """Replace the link to a user's file with a copy, or with an empty file."""
    place = _followed(path, top)
    if os.path.islink(place) and os.path.isfile(place):
        draft = f"{top}.file"
        if keep_content:
            shutil.copy2(place, draft)
        else:
            open(draft, "wb").close()
        os.replace(draft, place)
