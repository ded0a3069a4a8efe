"""This module carries one measured case over to the user's settings and machine."""

from loaderbench.advise.types import Candidate, Model, Needs, Option

PEAK_ERROR = 0.15


def batches_in_flight(on_threads: bool, workers: int, prefetch: int) -> int:
    """Count the batches that are queued or being made, and the one that the script holds."""
    if on_threads:
        return prefetch + 2
    return 1 + workers * (prefetch + 1) if workers else 2


def ranks_of(needs: Needs) -> int:
    return max(1, needs.gpus)


def cores_of_a_rank(needs: Needs) -> int:
    return max(1, needs.cores // ranks_of(needs))


def _peak(
    model: Model, case: Candidate, needs: Needs, params: dict[str, int], slack: float
) -> float:
    memory, workers = case.memory, params["workers"]
    size = needs.item_bytes or model.payload_per_item
    processes = 0 if case.on_threads else workers
    queued = params["batch_size"] * batches_in_flight(case.on_threads, workers, params["prefetch"])
    larger = size / model.payload_per_item if model.keeps_size or model.in_ram else 1
    copies = memory.copies + processes * memory.worker_copies
    per_item = size * copies + memory.per_item + processes * memory.worker_per_item
    rank = memory.fixed + workers * memory.per_worker + params["items"] * per_item
    rank = rank + queued * memory.per_queued_sample * larger
    rank = rank + max(1, processes) * slack
    launcher = model.launcher_bytes if needs.gpus > 1 else 0
    return ranks_of(needs) * rank + launcher + params["items"] * size * memory.node_copies


def _for_item_size(model: Model, needs: Needs) -> float:
    """Return how many times as fast the user's items are taken to load as the measured ones."""
    smaller = model.payload_per_item / (needs.item_bytes or model.payload_per_item)
    # In RAM, the work for each item matters more than that for each byte.
    return 1 if model.in_ram else min(smaller, smaller**0.5)


def _speeds(model: Model, case: Candidate, needs: Needs, workers: int) -> list[float]:
    """Predict one rank's samples per second, and the bottom and the top of their range."""
    speed, low, high = case.speed
    by_cores = cores_of_a_rank(needs) / case.cpu_s_per_sample
    if workers > case.params["workers"]:
        gain = workers / case.params["workers"]
        speed = max(speed, min(speed * gain, by_cores, 1 / case.serial_s_per_sample))
        high = high * gain
    elif cores_of_a_rank(needs) < model.cores and by_cores < speed:
        speed, low = by_cores, low * by_cores / speed
    smaller = model.payload_per_item / (needs.item_bytes or model.payload_per_item)
    return [speed * _for_item_size(model, needs), low * min(1, smaller), high * max(1, smaller)]


def predict(model: Model, place: int, needs: Needs, workers: int) -> Option:
    case, usual = model.candidates[place], model.candidates[0].params
    params = {
        **case.params,
        "workers": workers,
        "items": needs.items or usual["items"],
        "batch_size": needs.batch_size or usual["batch_size"],
        "prefetch": needs.prefetch or case.params["prefetch"],
        "ranks": ranks_of(needs) if case.params["ranks"] > 1 else 1,
    }
    if needs.gpus and params["device"] == "cpu":
        params = {**params, "pin": True, "device": "cuda"}
    batches = params["batch_size"] / case.params["batch_size"]
    peak = _peak(model, case, needs, params, case.memory.slack * batches**0.5)
    worst = _peak(model, case, needs, params, case.memory.worst_slack * batches)
    speed, low, high = [rate * ranks_of(needs) for rate in _speeds(model, case, needs, workers)]
    return Option(
        workload=case.workload,
        strategy=case.strategy,
        title=case.title,
        params=params,
        peak_bytes=int(peak),
        peak_bytes_range=(int(peak * (1 - PEAK_ERROR)), int(max(peak / (1 - PEAK_ERROR), worst))),
        samples_per_s=speed,
        samples_per_s_range=(low, high),
        conversion_s=params["items"] * case.conversion_s_per_item / _for_item_size(model, needs),
        runs=case.runs,
        break_even_epochs=None,
        candidate=place,
    )


def samples_needed_per_s(model: Model, needs: Needs) -> float:
    """Return the samples per second that all ranks' training steps use, or 0 if unknown."""
    batch_size = needs.batch_size or model.candidates[0].params["batch_size"]
    return ranks_of(needs) * batch_size * 1000 / needs.step_ms if needs.step_ms else 0
