"""This module follows links and virtual datasets to the files that hold an HDF5 file's values."""

import os
from collections.abc import Iterator
from typing import Any

import h5py

from loaderbench.kit.files.errors import BadFile


def identity(member: Any) -> tuple[str, int]:
    """Return an identity for a group or dataset, which is the same under each of its names."""
    return os.path.realpath(member.file.filename), h5py.h5o.get_info(member.id).addr


def members(group: Any, above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each dataset below `group` under each of its names. `visititems` follows no link."""
    above = (*above, identity(group))
    for name in group:
        member, link = group.get(name), group.get(name, getlink=True)
        if member is None and isinstance(link, h5py.ExternalLink):
            raise BadFile(f"{name!r} links to {link.path!r} in {link.filename}, which is missing")
        if isinstance(member, h5py.Dataset):
            yield name, member
        elif isinstance(member, h5py.Group) and identity(member) not in above:
            yield from ((f"{name}/{inner}", one) for inner, one in members(member, above))


def _source_file(dataset: Any, name: str) -> str:
    """Return the path of the source file `name` of a virtual dataset.

    HDF5 does not say which file it took, so this searches as `H5Pset_virtual` documents.
    """
    own = dataset.file.filename
    if name == ".":
        return str(own)
    name = name.replace("%%", "%")
    prefix = os.fsdecode(dataset.id.get_access_plist().get_virtual_prefix())
    folders = [*filter(None, prefix.split(os.pathsep)), os.path.dirname(own), ""]
    folders.append(os.path.dirname(os.path.realpath(own)))
    short = os.path.basename(name) if os.path.isabs(name) else name
    places = [name] if os.path.isabs(name) else []
    for place in [*places, *(os.path.join(folder, short) for folder in folders)]:
        if os.path.isfile(place):
            return place
    raise BadFile(f"its values are in {os.path.join(os.path.dirname(own), name)}, which is missing")


def files_behind(dataset: Any, above: tuple[Any, ...] = ()) -> Iterator[str]:
    """Yield each file with values of `dataset`. HDF5 would fill in for a missing one in silence."""
    if identity(dataset) in above:
        raise BadFile(f"the virtual dataset {dataset.name!r} is its own source")
    yield os.path.abspath(dataset.file.filename)
    left = dataset.nbytes
    for name, offset, size in dataset.external or ():
        path = os.path.join(os.fsdecode(dataset.id.get_access_plist().get_efile_prefix()), name)
        if left > 0:
            if not os.path.isfile(path) or os.path.getsize(path) < offset + min(size, left):
                raise BadFile(f"its values are in {path}, which is missing or truncated")
            yield os.path.abspath(path)
        left -= size
    sources = dataset.virtual_sources() if dataset.is_virtual else ()
    for file_name, name in dict.fromkeys((one.file_name, one.dset_name) for one in sources):
        with h5py.File(path := _source_file(dataset, file_name), "r") as file:
            if not isinstance(source := file.get(name.replace("%%", "%")), h5py.Dataset):
                raise BadFile(f"its values are in array {name!r} of {path}, which is missing")
            yield os.path.abspath(path)
            yield from files_behind(source, (*above, identity(dataset)))
