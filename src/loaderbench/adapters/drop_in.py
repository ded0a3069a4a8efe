"""The Datasets of `drop-in` are written as people write them, with nothing of the kit."""

import re
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset, IterableDataset, get_worker_info

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.images import MEAN, STD

Sample = tuple[torch.Tensor, int]
WEIGHTS = 50_257


class ArrayFiles(Dataset):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Sample:
        return torch.tensor(np.load(self.paths[index])).float()[:, 9:264, :255], index


class TrainingPhotos(Dataset):
    """This Dataset applies the usual training transforms, with the random draws in `crops`.

    They are `RandomResizedCrop`, `RandomHorizontalFlip`, `ToTensor` and `Normalize`.
    """

    def __init__(self, paths: list[str], crops: np.ndarray) -> None:
        from torchvision.transforms import functional

        self.paths, self.crops = paths, crops
        self.crop = partial(functional.resized_crop, size=[224, 224])
        self.flip, self.to_tensor = functional.hflip, functional.to_tensor
        self.normalise = partial(functional.normalize, mean=MEAN, std=STD)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Sample:
        *box, flip = self.crops[index].tolist()
        with Image.open(self.paths[index]) as image:
            crop = self.crop(image.convert("RGB"), *box)
        return self.normalise(self.to_tensor(self.flip(crop) if flip else crop)), index


class Tokens(Dataset):
    def __init__(self, path: str, count: int) -> None:
        self.path, self.count = path, count

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.asarray(np.load(self.path, mmap_mode="r"))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Sample:
        return torch.from_numpy(self.tokens[index].astype(np.int64)), index


class UnevenTokens(Tokens):
    def __init__(self, path: str, waits: np.ndarray) -> None:
        super().__init__(path, len(waits))
        self.waits = waits

    def __getitem__(self, index: int) -> Sample:
        if self.waits[index]:
            time.sleep(self.waits[index])
        return super().__getitem__(index)


class RaggedTokens(Tokens):
    def __init__(self, path: str, lengths: np.ndarray) -> None:
        super().__init__(path, len(lengths))
        self.lengths = lengths

    def __getitem__(self, index: int) -> Sample:
        return torch.from_numpy(self.tokens[index, : self.lengths[index]].astype(np.int64)), index


class Texts(Dataset):
    """This Dataset tokenises each text as it is read, in pure Python, with one dict for all."""

    def __init__(self, folder: Path) -> None:
        self.texts = (folder / "texts.txt").read_text().split("\n")
        words = (folder / "words.txt").read_text().split("\n")
        self.ids = {word: number for number, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> Sample:
        words = re.findall(r"\w+", self.texts[index].lower())
        return torch.tensor([self.ids[word] for word in words]), index


def padded(samples: list[Sample], length: int) -> tuple[torch.Tensor, torch.Tensor]:
    batch = torch.zeros(len(samples), length, dtype=torch.int64)
    for row, (tokens, _) in enumerate(samples):
        batch[row, : len(tokens)] = tokens
    return batch, torch.tensor([index for _, index in samples])


class Shuffled(IterableDataset):
    """In this stream, all workers draw the same order, and each reads its share of it."""

    def __init__(self, samples: Tokens) -> None:
        self.samples, self.epoch = samples, 0

    def next_order(self) -> list[int]:
        info = get_worker_info()
        worker, workers, seed = (info.id, info.num_workers, info.seed) if info else (0, 1, 0)
        self.epoch += 1
        order = np.random.default_rng([seed - worker, self.epoch]).permutation(len(self.samples))
        return order[worker::workers].tolist()

    def __iter__(self) -> Iterator[Sample]:
        return (self.samples[index] for index in self.next_order())


class Resumable(Shuffled):
    """This stream has a large `state_dict`, with its whole order and a weight for each token."""

    def __init__(self, samples: Tokens) -> None:
        super().__init__(samples)
        self.order: list[int] = []
        self.is_loaded = False
        self.position, self.weights = 0, [1.0] * WEIGHTS

    def __iter__(self) -> Iterator[Sample]:
        if not self.is_loaded:
            self.order, self.position = self.next_order(), 0
        self.is_loaded = False
        for index in self.order[self.position :]:
            self.position += 1
            yield self.samples[index]

    def state_dict(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("epoch", "order", "position", "weights")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state, is_loaded=True)


def adapt_drop_in(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings
) -> Loader:
    first = Path(data.paths[0])
    run = partial(adapt, about, make_loader, data, settings)
    if first.suffix == ".jpg":
        return run(dataset=TrainingPhotos(data.paths, np.load(first.parents[1] / "crops.npy")))
    if first.name != "tokens.npy":
        return run(dataset=ArrayFiles(data.paths))
    if settings.variant == "python":
        return run(dataset=Texts(first.parent))
    tokens = Tokens(str(first), len(data.labels))
    if settings.variant == "uneven":
        return run(dataset=UnevenTokens(str(first), np.load(first.with_name("waits.npy"))))
    if settings.variant == "collate":
        ragged = RaggedTokens(str(first), np.load(first.with_name("lengths.npy")))
        return run(dataset=ragged, collate_fn=partial(padded, length=data.shape[0]))
    if settings.variant == "iterable":
        return run(dataset=Shuffled(tokens), sampler=None)
    if settings.variant == "stateful":
        return run(dataset=Resumable(tokens), sampler=None)
    return run(dataset=tokens)
