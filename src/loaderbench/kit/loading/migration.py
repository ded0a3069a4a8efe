"""A loader's state in any format that has been released, as the current one."""

from typing import Any

from loaderbench.kit.loading import owned, seeds
from loaderbench.kit.loading.order import nested
from loaderbench.kit.loading.places import Place

STATE_VERSION = 2


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_as_text, value))
    return value.hex() if isinstance(value, bytes) else value


def _unsaved(state: dict[str, Any], loader: Any, is_stream: bool) -> str | None:
    """Why a state of format 1 is not enough for this loader."""
    if is_stream and not loader.in_order and loader.num_workers > 1 and not state["complete"]:
        return "format 1 does not say how far each worker had read"
    lasts = state["epoch"] and (loader.persistent_workers or not loader.num_workers)
    owners = [loader.dataset] if lasts or not (is_stream or state["complete"]) else []
    owners += nested(loader.batch_sampler or loader.sampler) if state["complete"] else []
    for owner in owners:
        if owned.has_state(owner) and not owned.is_hugging_face_stream(owner):
            return f"format 1 does not hold the state of {type(owner).__name__}"
    return None


def upgraded(state: dict[str, Any], loader: Any, *, is_stream: bool) -> dict[str, Any]:
    version = state.get("format_version") if isinstance(state, dict) else None
    if version == STATE_VERSION:
        return state
    if version != 1:
        raise ValueError("this is no state of loaderbench's DataLoader, or is of a newer one")
    old = _as_text({key: part for key, part in state.items() if key != "skipped"})
    new = {
        "format_version": STATE_VERSION,
        "epoch": old["epoch"],
        "passes": old["epoch"],
        "complete": old.get("complete", True),
        "runs_out": True,
        "cut_at": None,
        "trainer": {},
        "workers": loader.num_workers,
        "batch_size": loader.batch_size,
        "places": [],
    }
    if "order" not in old:
        now = {"global": seeds.random_state(), "generators": [], "owned": {}, "epochs": []}
        return new | {"order": {"how": None, "now": now, "states": None}, "base_seed": None}
    order = old["order"]
    for moment in ("at_start", "at_first_draw", "now"):
        order[moment]["owned"] = {}
    order |= dict.fromkeys(["earlier", "states", "states_at_start", "after_first", "digest"])
    order |= {"attributes": 0, "attributes_at_start": 0, "has_run_out": order["ended"]}
    order["pending"] = old["pending"]
    reads_again = is_stream and not new["complete"]
    places = [Place(random) for random in old["workers_at_start" if reads_again else "workers"]]
    return new | {
        "order": order,
        "workers": len(old["workers"]),
        "base_seed": old["base_seed"],
        "places": [place.plain() for place in places or [Place()]],
        "turn": 0 if is_stream else next(iter(old["pending"]), order["drawn"]),
        "delivered": 0 if reads_again else old["delivered"],
        "to_drop": old["delivered"] if reads_again else 0,
        "skipped": state["skipped"],
        "randoms": [],
        "obstacle": _unsaved(old, loader, is_stream),
    }
