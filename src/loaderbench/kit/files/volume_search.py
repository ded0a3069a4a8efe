"""This module chooses a user's volumes by `key`, and pairs each with its mask."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from loaderbench.kit.codecs.volume_files import Container, StoredArray, is_nifti, library
from loaderbench.kit.files.errors import Ambiguous, BadFile, DataError, listed, option, reading
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.labels import require_one_split

LIKE_A_MASK = re.compile(r"seg|mask|label|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
Volume = tuple[StoredArray, ...]
"""A volume is an image, and then its mask if it has one."""


@dataclass
class Search:
    root: str
    options: ReadOptions
    on_bad: Callable[[str, DataError], None]
    """This callback gets the path and the error of each file that cannot be used."""
    notes: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def volumes(self, paths: Sequence[str]) -> list[Volume]:
        niftis = [path for path in paths if is_nifti(path)]
        if 0 < len(niftis) < len(paths):
            raise Ambiguous(
                f"{self.root}: it holds both NIfTI files and HDF5 or Zarr, so name the folder or "
                "the file to read"
            )
        found: list[Volume] = []
        for group in self._nifti_pairs(paths) if niftis else ([path] for path in paths):
            try:
                found += self._of_niftis(group) if niftis else self._inside(group[0])
            except Ambiguous:
                raise
            except DataError as error:
                self.on_bad(next((p for p in group if str(error).startswith(p)), group[0]), error)
        if found and not self.options.whole:
            images = [os.path.join(image.path, image.name).rstrip(os.sep) for image, *_ in found]
            require_one_split(images, self.root)
        return found

    def _nifti_pairs(self, paths: Sequence[str]) -> Iterator[list[str]]:
        """Yield the path of each NIfTI image, with that of its mask if `mask` is given.

        `key` is a word of the images' paths, and `mask` stands in its place for their masks.
        """
        key, mask = self.options.key, self.options.mask
        home = self.root if os.path.isdir(self.root) else os.path.dirname(self.root)
        names = {re.sub(r"(?i)\.nii(\.gz)?$", "", os.path.relpath(p, home)): p for p in paths}
        masks = self._with_word(mask, names) if mask else {}
        taken = set(masks.values())
        others = [name for name in names if name not in taken]
        images = self._with_word(key, others) if key else {name: name for name in others}
        suspects = [name for name in images.values() if LIKE_A_MASK.search(name)]
        if not key and 0 < len(suspects) < len(images):
            other = next(name for name in images.values() if name not in suspects)
            raise Ambiguous(
                f"{self.root}: it has {other} beside {suspects[0]}, which looks like a mask. Pass "
                f"a word of the images' paths as {option(key='TEXT')}, and the word that stands in "
                f"its place for the masks as {option(mask='TEXT')}"
            )
        if not images:
            raise DataError(
                f"{self.root}: no path has {key!r} as a whole word, and * stands for any text. It "
                f"has {listed(names)}"
            )
        for rest, name in images.items():
            if not mask:
                yield [names[name]]
            elif rest in masks:
                yield [names[name], names[masks[rest]]]
            else:
                cause = f"it has no mask with {mask!r} in place of {key or ''!r} in its path"
                self.on_bad(names[name], BadFile(f"{names[name]}: {cause}"))

    def _with_word(self, word: str, names: Iterable[str]) -> dict[str, str]:
        """Return the `names` that hold `word` as a whole word, each keyed by the rest of the name.

        `t1` is not in `t1ce`, and not in `t1_ce` if other names end with it.
        """
        before = after = ""
        if word[0].isdigit():
            before = "(?<![0-9])"
        elif word[0].isalpha():
            before = r"(?<![^\W\d_])"
        if word[-1].isdigit():
            after = r"(?![^\W_])"
        elif word[-1].isalpha():
            after = r"(?![^\W\d_])"
        anywhere = _matches(f"(.*?){before}{_glob(word)}{after}(.*)", names)
        at_an_end = _matches(f"(.*?){before}{_glob(word)}(/.*|)", anywhere.values())
        if not 0 < len(at_an_end) < len(anywhere):
            return anywhere
        longer = sorted(set(anywhere.values()) - set(at_an_end.values()))
        self.notes[self.root].append(f"left out {listed(longer)}, where {word!r} is only a part")
        return at_an_end

    def _of_niftis(self, paths: Sequence[str]) -> list[Volume]:
        arrays, affines = [], []
        for path in paths:
            with reading(path):
                file = Container(path)
                arrays.append(file.describe(""))
                affines.append(file.affine)
        if not np.allclose(affines[0], affines[-1], atol=1e-3):
            image, mask = ("".join(map(str, library("nibabel").aff2axcodes(a))) for a in affines)
            if image != mask and not self.options.ignore_affine:
                raise Ambiguous(
                    f"{paths[1]}: its axes run towards {mask}, and those of its image towards "
                    f"{image}. Save both after nibabel.as_closest_canonical, or pass "
                    f"{option(ignore_affine=True)} if their voxels line up as they are stored"
                )
            self.notes[paths[0]].append("its mask has another affine, and is cut voxel by voxel")
        return [tuple(arrays)]

    def _inside(self, path: str) -> list[Volume]:
        key, mask = self.options.key, self.options.mask
        with reading(path):
            file = Container(path)
            key = key or self._finest_level(file)
            masks = _arrays(file, mask) if mask else {}
            images = _arrays(file, key) if key else {name: name for name in file.shapes}
            seen = set(map(file.identity, masks.values()))
            for rest, name in list(images.items()):
                if (identity := file.identity(name)) in seen:
                    del images[rest]
                seen.add(identity)
            if not images:
                raise BadFile("it holds no array of real numbers with two axes or more")
        if len(images) > 1 and not key:
            raise Ambiguous(
                f"{path}: it holds several arrays, so name one with {option(key='NAME')}, and its "
                f"mask with {option(mask='NAME')}. It has {_contents(file)}"
            )
        volumes = []
        with reading(path):
            for rest, name in images.items():
                twin = masks.get(rest if key else "")
                if mask and twin is None:
                    raise BadFile(f"array {name!r} has no mask {mask!r} beside it")
                volumes.append(tuple(map(file.describe, [name] if twin is None else [name, twin])))
                if volumes[-1][0].is_encoded or volumes[-1][-1].is_encoded:
                    self.notes[path].append("fill values and scales are applied, as in xarray")
        return volumes

    def _finest_level(self, file: Container) -> str | None:
        """Return the name of the finest level of the file's OME pyramid, or None if it is unclear.

        A pyramid is one image, whose levels are what a key chooses between.
        """
        levels = [one for name, one in file.pyramids.items() if not file.is_ome_label(name)]
        if len({one[0] for one in levels}) != 1:
            return None
        self.notes[file.path].append(
            f"the finest level of the OME image is read, and {option(key='LEVEL')} chooses from "
            f"{listed(levels[0])}"
        )
        return levels[0][0]


def _glob(pattern: str) -> str:
    return "(.*?)".join(map(re.escape, pattern.split("*")))


def _matches(expression: str, names: Iterable[str]) -> dict[str, str]:
    """Return the names that fit, each under the parts of it that the groups stand for."""
    found: dict[str, str] = {}
    for match in filter(None, map(re.compile(expression, re.DOTALL).fullmatch, names)):
        rest = "".join(match.groups())
        found[f"{rest}\0{match[0]}" if rest in found else rest] = match[0]
    return found


def _arrays(file: Container, pattern: str) -> dict[str, str]:
    """Return the name of the array that matches `pattern`, or else of each match in any group."""
    pattern = pattern.strip("/")
    if "*" not in pattern and file.has(pattern):
        return {"": pattern}
    images = [name for name in file.shapes if not file.is_ome_label(name)]
    for names in (images, file.shapes):
        if found := _matches(_glob(pattern), names) or _matches(_glob(f"*/{pattern}"), names):
            return found
    raise BadFile(f"it has no array {pattern!r}, only {_contents(file) or 'empty ones'}")


def _contents(file: Container) -> str:
    return listed(
        f"{name or 'one without a name'} ({'×'.join(map(str, shape))})"
        for name, shape in file.shapes.items()
    )
