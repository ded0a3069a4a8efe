"""This module turns the indices that the agent's forks have left into accounts."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from loaderbench.check import account
from loaderbench.check.account import Account, Share
from loaderbench.doctor.evidence import Evidence, Loader, SharedSamples


@dataclass
class _Order:
    """An order is what one rank's sampler gives in an epoch, by the innermost Dataset."""

    share: Share
    pool: np.ndarray
    """These are the indices of the loader's `Subset`. The array is empty if there is none."""
    length: int
    object: int
    signature: str
    probe: dict[str, list[int]]

    def offered(self) -> np.ndarray:
        """Return how often the loader's Dataset has each index."""
        if len(self.pool):
            return np.bincount(self.pool, minlength=self.length)
        return np.ones(self.length, np.int8)


def _read(folder: Path) -> dict[tuple[int, str], _Order]:
    orders = {}
    for path in folder.glob("*.order"):
        line, _, data = path.read_bytes().partition(b"\n")
        head, probe_file = json.loads(line), path.with_suffix(".probe")
        ids, sizes, pool = np.split(np.frombuffer(data, np.int64), np.cumsum(head["lengths"])[:2])
        probe = json.loads(probe_file.read_text() or "{}") if probe_file.exists() else {}
        if len(ids) and ids.min() >= 0 and ids.max() < head["length"] and pool.min(initial=0) >= 0:
            orders[int(path.stem.partition("-")[0]), head["name"]] = _Order(
                Share(ids, sizes, head["ended"]),
                pool,
                head["length"],
                head["object"],
                head["signature"],
                probe,
            )
    return orders


def _hold_the_same(orders: list[_Order]) -> bool | None:
    """Tell whether the ranks have the same samples under the same indices, or None if unknown."""
    if len({order.length for order in orders}) > 1:
        return False
    names = set.intersection(*(set(order.probe) for order in orders))
    if any(order.probe[name] != orders[0].probe[name] for name in names for order in orders):
        return False
    are_telling = any(len(set(orders[0].probe[name])) > 1 for name in names)
    return True if are_telling or len(orders) == 1 else None


def _account(ranks: list[Loader], orders: list[_Order], evidence: Evidence) -> Account | None:
    facts, are_alike = ranks[0].facts, _hold_the_same(orders)
    if are_alike is False:
        evidence.unlike_datasets.append(facts.name)
    has_one_length = len({order.length for order in orders}) == 1
    if not (are_alike or facts.splitter):
        return None
    shares = [order.share for order in orders]
    for loader, share in zip(ranks, shares, strict=True):
        share.workers = loader.facts.workers
    # Ranks that share a model between them are meant to get the same batches.
    by_replica = {one.facts.split_by.get("rank"): s for one, s in zip(ranks, shares, strict=True)}
    if 1 < facts.replicas == len(by_replica) < len(ranks):
        shares = list(by_replica.values())
    is_all_there = len(ranks) >= facts.world_size and all(
        not one.facts.batches or one.facts.batches == len(order.share.sizes)  # or it was resumed
        for one, order in zip(ranks, orders, strict=True)
    )
    if not has_one_length:  # each rank has a part of the data, which its sampler splits again
        starts = np.cumsum([0, *(order.length for order in orders)])
        for order, start in zip(orders, starts, strict=False):
            order.share.ids = order.share.ids + start
    expected = None
    if is_all_there and all(share.ended for share in shares):
        expected = orders[0].offered()
        for order in orders[1:]:
            join = np.maximum if has_one_length else np.append
            expected = join(expected, order.offered())
    return account.count(shares, expected, with_replacement=facts.draws_by_chance or None)


def _shared(evaluation: _Order, training: list[_Order], own: _Order) -> np.ndarray:
    """Return the indices that both loaders read, unless evaluation takes the whole Dataset."""
    is_a_part = len(np.unique(evaluation.share.ids)) < evaluation.length
    if len(evaluation.pool):
        is_a_part = len(evaluation.pool) < evaluation.length
    is_same = evaluation.object == own.object or (
        evaluation.signature == own.signature and len(evaluation.pool) and len(own.pool)
    )
    if not (is_same and is_a_part):
        return np.zeros(0, np.int64)
    trained = np.concatenate([order.share.ids for order in training])
    return np.intersect1d(evaluation.share.ids, trained)


def add_counts(evidence: Evidence, folder: Path) -> None:
    """Add the training loader's account to the evidence, and what evaluation shares with it."""
    orders, ranks = _read(folder), evidence.training_ranks
    training = [orders[key] for one in ranks if (key := (one.main.pid, one.name)) in orders]
    if not training or len(training) < len(ranks):
        return
    for loader in evidence.loaders:
        order = orders.get((loader.main.pid, loader.name))
        evaluates = ranks[0].counts.with_grad and not loader.counts.with_grad
        if order and evaluates and loader.main is ranks[0].main:
            is_whole = loader.facts.splitter and not len(order.pool)
            shared = [] if is_whole else _shared(order, training, training[0]).tolist()
            if shared:
                evaluated = len(np.unique(order.share.ids))
                found = SharedSamples(
                    loader.place, ranks[0].name, len(shared), evaluated, shared[:3]
                )
                evidence.shared_samples.append(found)
    if found_account := _account(ranks, training, evidence):
        evidence.by_indices[ranks[0].name] = found_account
