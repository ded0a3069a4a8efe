"""This module writes the sentences of the advice."""

import math
import shlex
from dataclasses import replace

from loaderbench.advise.predict import cores_of_a_rank, samples_needed_per_s
from loaderbench.advise.types import Model, Needs, Option
from loaderbench.common.units import show_bytes, show_ratio
from loaderbench.stored.schema import USER_VARIANT

AS_MEASURED = "in the stored run"


def named(model: Model, option: Option) -> str:
    workers, method = option.params["workers"], option.params["start_method"]
    how = f"num_workers={workers}"
    if model.candidates[option.candidate].on_threads:
        how = f"{workers} threads" if workers > 1 else "1 thread"
    elif workers and method != "fork":
        how = f"{how} under {method}"
    return f"“{option.title}” with {how}"


def _feeding(option: Option, needs: Needs, demand: float) -> str:
    eater = "your GPUs" if needs.gpus > 1 else "your GPU" if needs.gpus else "your training step"
    rate = f"at {demand:,.0f} samples/s"
    if option.samples_per_s_range[0] >= demand:
        return f"It keeps {eater} fed, {rate}."
    if not option.speed_is_known:
        if option.samples_per_s_range[1] < demand:
            return f"It does not keep {eater} fed {rate}."
        return f"Whether it keeps {eater} fed {rate} is not known."
    if option.samples_per_s >= demand:
        return f"It should keep {eater} fed, {rate}, but the low end of its range would not."
    waiting = 100 * (1 - option.samples_per_s / demand)
    return f"It does not keep {eater} fed {rate}: expect to wait {waiting:.0f}% of the time."


def _speed(option: Option) -> str:
    if not option.speed_is_known:
        return "Its speed is not known for your machine and data."
    slow, fast = option.samples_per_s_range
    return f"It loads {option.samples_per_s:,.0f} samples/s ({slow:,.0f} to {fast:,.0f})."


def _memory(option: Option) -> str:
    least, most = map(show_bytes, option.peak_bytes_range)
    if not option.peak_is_known:
        return f"Its RAM is not known at these settings. Allow {most}, without your model."
    return f"RAM peaks at {show_bytes(option.peak_bytes)} ({least} to {most}), without your model."


def _speed_ratio(model: Model, option: Option, other: Option) -> tuple[str, bool]:
    """Return the ratio of two options' speeds, and whether it holds for the user's machine.

    If it does not, the ratio is that of the measured cases.
    """
    if option.speed_is_known and other.speed_is_known:
        return show_ratio(option.samples_per_s / other.samples_per_s), True
    top, bottom = (model.candidates[one.candidate].speed[0] for one in (option, other))
    return show_ratio(top / bottom), False


def _beside_the_usual(model: Model, option: Option, usual: Option) -> str:
    ratio, is_known = _speed_ratio(model, option, usual)
    peak = show_bytes(usual.peak_bytes) if usual.peak_is_known else ""
    if is_known:
        ending = f", which takes {peak}" if peak else ""
        return f"That is {ratio} the speed of the usual way, {named(model, usual)}{ending}."
    sentence = f"It had {ratio} the speed of the usual way {AS_MEASURED}, on {model.cores} cores."
    return f"{sentence} For you, {named(model, usual)} takes {peak}." if peak else sentence


def paragraph(
    model: Model, needs: Needs, opening: str, option: Option, usual: Option | None
) -> list[str]:
    case, items = model.candidates[option.candidate], option.params["items"]
    lines = [_speed(option)]
    if usual and usual.strategy != option.strategy:
        lines.append(_beside_the_usual(model, option, usual))
    lines.insert(0 if model.in_ram else len(lines), _memory(option))
    if demand := samples_needed_per_s(model, needs):
        lines.append(_feeding(option, needs, demand))
    if case.disk_per_item:
        larger = (needs.item_bytes or model.payload_per_item) / model.payload_per_item
        disk = show_bytes(items * case.disk_per_item * larger)
        lines.append(f"It needs a converted copy of about {disk} on disk.")
    if case.lossy:
        lines.append("That copy has lost detail, so your model sees other values.")
    if case.avoid_when:
        lines.append(f"Avoid it when: {case.avoid_when}")
    return [f"{opening} {named(model, option)}", *lines]


def lossy_alternative(model: Model, option: Option, chosen: Option) -> str:
    ratio, is_known = _speed_ratio(model, option, chosen)
    gain = f"is {ratio} as fast" if is_known else f"was {ratio} as fast {AS_MEASURED}"
    return (
        f"{named(model, option)} {gain}, but reads a copy that has lost detail. "
        f"--allow-lossy admits it. Avoid it when: {model.candidates[option.candidate].avoid_when}"
    )


def break_even(needs: Needs, chosen: Option, usual: Option) -> str:
    epochs = math.ceil((chosen.break_even_epochs or 0) * 10) / 10
    where = "" if chosen.speed_is_known and usual.speed_is_known else f" {AS_MEASURED}"
    hint = "" if needs.epochs else " With --epochs, the advice counts that time."
    return f"Its one-off preparation pays for itself after {epochs:,.1f} epochs{where}.{hint}"


def measure_command(model: Model) -> str:
    words = ["loaderbench", "run", model.workload, "--size", "standard"]
    if model.takes_data:
        words += ["--data", "PATH"]
    elif model.variant not in ("", USER_VARIANT):
        words += ["--set", f"variant={model.variant}"]
    if model.cache == "cold":
        words += ["--set", "cache=cold"]
    return shlex.join(words)


def _when_cold(model: Model) -> str:
    if model.has_cold_twin:
        return "See the advice for a cold cache too, with --cache cold."
    command = measure_command(replace(model, cache="cold"))
    return f"These speeds are of files that do. To measure a cold cache, run: {command}"


def nothing_fits(model: Model, needs: Needs, nearest: Option) -> str:
    need, ram = show_bytes(nearest.peak_bytes_range[1]), show_bytes(needs.ram)
    shortfall = f"the nearest option needs {need} to be safe, and you have {ram}."
    if needs.item_bytes:
        return f"Nothing fits: {shortfall}"
    assumed = show_bytes(model.payload_per_item)
    return (
        f"Nothing fits if an item has {assumed}, as ours do: {shortfall} Give yours as --item-size."
    )


def cautions(model: Model, needs: Needs, shown: list[Option]) -> list[str]:
    """List the caveats for the first of the options that the advice shows."""
    option = shown[0]
    measured, items = model.candidates[option.candidate].params, option.params["items"]
    notes, cores = [], cores_of_a_rank(needs)
    if items > 10 * measured["items"] or option.params["batch_size"] > 8 * measured["batch_size"]:
        notes.append(
            f"Extrapolating: memory was measured at {measured['items']:,.0f} items in batches of "
            f"{measured['batch_size']:,.0f}, and checked up to 10 and 8 times those."
        )
    if not needs.item_bytes and (needs.items or needs.batch_size):
        notes.append(f"An item is taken to be {show_bytes(model.payload_per_item)}, as measured.")
    if cores != model.cores:
        notes.append(
            f"Extrapolating: speed was measured on {model.cores} cores, and a loader has {cores}."
        )
    if needs.gpus and model.device == "cpu":
        notes.append("Extrapolating: no GPU run is stored, so the copy to the GPU is not counted.")
    if needs.gpus > 1 and measured["ranks"] == 1:
        notes.append(f"Extrapolating: each of the {needs.gpus} GPUs has its own loader and data.")
    elif 1 < measured["ranks"] != needs.gpus:
        notes.append(
            f"Extrapolating: {measured['ranks']} ranks were measured, and each GPU has one."
        )
    size = items * (needs.item_bytes or model.payload_per_item)
    size *= max(1, model.candidates[option.candidate].disk_per_item / model.payload_per_item)
    if model.cache == "cold":
        notes.append("These speeds are of a cold cache, and hold for a disk like the measured one.")
    elif not model.in_ram and size > needs.ram:
        notes.append(f"The files ({show_bytes(size)}) will not stay in RAM. {_when_cold(model)}")
    for case in model.candidates:
        left_out = f"“{case.title}” is left out, as it is for up to {case.most_items:,.0f} items."
        if 0 < case.most_items < items and left_out not in notes:
            notes.append(left_out)
    if model.strategies_unmeasured:
        names = ", ".join(model.strategies_unmeasured)
        notes.append(f"These strategies have no usable run here, and were left out: {names}.")
    if not all(one.speed_is_known for one in shown):
        notes.append(f"To measure the speed, run this where you train: {measure_command(model)}")
        if needs.item_bytes and not model.takes_data:
            notes.append("That run uses our items. `loaderbench run bench.py` measures your own.")
    return notes
