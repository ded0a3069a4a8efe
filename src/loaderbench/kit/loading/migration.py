"""This module reads a loader's state in any format that has been released."""

import pickle
from typing import Any

import numpy as np

from loaderbench.kit.loading import seeds, stateful
from loaderbench.kit.loading.order import index_sampler, nested
from loaderbench.kit.loading.passes import is_stream
from loaderbench.kit.loading.serialization import from_plain
from loaderbench.kit.loading.state import (
    FirstDraw,
    LoaderState,
    OrderState,
    PassStart,
    Position,
    RestorePoint,
    SamplerInputs,
    SamplerStates,
    Snapshot,
)

STATE_VERSION = 3
Plain = dict[str, Any]


def read_state(plain: Any, loader: Any) -> LoaderState:
    version = plain.get("format_version") if isinstance(plain, dict) else None
    if version == 1:
        return _from_format_1(plain, loader)
    if version == 2:
        return _from_format_2(plain)
    if version != STATE_VERSION:
        raise ValueError("this is no state of loaderbench's DataLoader, or is of a newer one")
    state: LoaderState = from_plain(LoaderState, plain)
    return state


def _inputs(old: Plain) -> SamplerInputs:
    return SamplerInputs(old["global"], old["generators"], old.get("owned", {}), old["epochs"])


def _states(old: Plain | None) -> SamplerStates | None:
    if not old:
        return None
    iterator = None if old["iterator"] is None else pickle.dumps(old["iterator"])
    return SamplerStates([pickle.dumps(one) for one in old["samplers"]], iterator)


def _start(old: Plain) -> PassStart:
    return PassStart(
        **old["how"],
        inputs=_inputs(old["at_start"]),
        first_draw_inputs=_inputs(old["at_first_draw"]),
        states=_states(old.get("states_at_start")),
        attributes=old.get("attributes_at_start", 0),
    )


def _indices(old: Any) -> Any:
    if type(old) in (list, tuple):
        return type(old)(map(_indices, old))
    return np.array(old["ndarray"]) if isinstance(old, dict) and list(old) == ["ndarray"] else old


def _order(old: Plain) -> OrderState:
    order = OrderState(_inputs(old["now"]), _states(old["states"]))
    if old["how"] is None:
        return order
    if (first := old["after_first"]) and (states := _states(first["states"])):
        order = order._replace(
            after_first=FirstDraw(states, first["digest"], _inputs(first["chance"])),
            pending_indices=pickle.dumps(_indices(old["indices"])),
        )
    return order._replace(
        start=_start(old),
        earlier=old["earlier"] and _order(old["earlier"]),
        pending=tuple(old["pending"]),
        **{key: old[key] for key in ("attributes", "drawn", "ended", "has_run_out", "digest")},
    )


def _snapshot(old: Plain) -> Snapshot:
    dataset, iterator = (
        pickle.dumps(old[key]) if key in old else None for key in ("dataset", "iterator")
    )
    return Snapshot(old.get("generators", {}), dataset, iterator, old.get("error"))


def _position(old: Plain) -> Position:
    fields = {key: old[key] for key in old.keys() & Position._fields}
    for key in ("start", "previous", "latest"):
        if point := old[key]:
            fields[key] = RestorePoint(point[0], point[1], _snapshot(point[2]))
    return Position(
        global_rng=old["random"],
        snapshot=_snapshot(old["saved"] or {}),
        checksums=tuple(old["marks"]),
        sampled_checksums=len(old["marks"]),
        first_global_rng=old["first_random"],
        **fields,
    )


def _from_format_2(old: Plain) -> LoaderState:
    if old.get("obstacle"):
        return LoaderState(old["epoch"], old["obstacle"])
    fields = {key: old[key] for key in old.keys() & LoaderState._fields}
    return LoaderState(**fields)._replace(
        trainer_epoch=next(iter(old["trainer"].values()), None),
        order=_order(old["order"]),
        positions=tuple(map(_position, old["places"])),
        next_worker=old.get("turn", 0),
        skipped=pickle.dumps(old.get("skipped", [])),
        prefetched_rngs=tuple(old.get("randoms", ())),
    )


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_as_text, value))
    return value.hex() if isinstance(value, bytes) else value


def _missing_in_format_1(old: Plain, loader: Any) -> str | None:
    """Return why a state of format 1 is not enough for this loader, or None if it is."""
    if is_stream(loader) and not loader.in_order and loader.num_workers > 1 and not old["complete"]:
        return "format 1 does not say how far each worker had read"
    lasts = old["epoch"] and (loader.persistent_workers or not loader.num_workers)
    owners = [loader.dataset] if lasts or not (is_stream(loader) or old["complete"]) else []
    owners += nested(index_sampler(loader)) if old["complete"] else []
    for owner in owners:
        if stateful.has_state(owner) and not stateful.is_hugging_face_stream(owner):
            return f"format 1 does not hold the state of {type(owner).__name__}"
    return None


def _from_format_1(plain: Plain, loader: Any) -> LoaderState:
    old = _as_text({key: part for key, part in plain.items() if key != "skipped"})
    state = LoaderState(
        old["epoch"], passes=old["epoch"], workers=loader.num_workers, batch_size=loader.batch_size
    )
    if not (order := old.get("order")):
        return state._replace(order=OrderState(SamplerInputs(seeds.random_state(), [], {}, [])))
    reads_again = is_stream(loader) and not old["complete"]
    workers = old["workers_at_start" if reads_again else "workers"]
    return state._replace(
        obstacle=_missing_in_format_1(old, loader),
        complete=old["complete"],
        runs_out=True,
        workers=len(old["workers"]),
        order=OrderState(
            _inputs(order["now"]),
            start=_start(order),
            drawn=order["drawn"],
            ended=order["ended"],
            has_run_out=order["ended"],
            last_indices=order["last"] or [],
            pending=tuple(old["pending"]),
        ),
        base_seed=old["base_seed"],
        positions=tuple(map(Position, workers or [None])),
        next_worker=0 if is_stream(loader) else next(iter(old["pending"]), order["drawn"]),
        delivered=0 if reads_again else old["delivered"],
        to_drop=old["delivered"] if reads_again else 0,
        skipped=pickle.dumps(plain["skipped"]),
    )
