"""The sentences of the advice."""

from loaderbench.advise.predict import cores_of_a_rank
from loaderbench.advise.types import Model, Needs, Option
from loaderbench.common.units import show_bytes, show_ratio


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
    if option.samples_per_s >= demand:
        return f"It should keep {eater} fed, {rate}, but the low end of its range would not."
    waiting = 100 * (1 - option.samples_per_s / demand)
    return f"It does not keep {eater} fed {rate}: expect to wait {waiting:.0f}% of the time."


def paragraph(
    model: Model, needs: Needs, opening: str, option: Option, usual: Option | None, demand: float
) -> list[str]:
    case, items = model.candidates[option.candidate], option.params["items"]
    slow, fast = option.samples_per_s_range
    least, most = option.peak_bytes_range
    speed = f"It loads {option.samples_per_s:,.0f} samples/s ({slow:,.0f} to {fast:,.0f})."
    memory = (
        f"RAM peaks at {show_bytes(option.peak_bytes)} ({show_bytes(least)} to "
        f"{show_bytes(most)}), without your model."
    )
    lines = [memory, speed] if model.in_ram else [speed, memory]
    if usual and usual.strategy != option.strategy:
        lines.append(
            f"That is {show_ratio(option.samples_per_s / usual.samples_per_s)} the speed of the "
            f"usual way, {named(model, usual)}, which takes {show_bytes(usual.peak_bytes)}."
        )
    if demand:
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
    gain = show_ratio(option.samples_per_s / chosen.samples_per_s)
    return (
        f"{named(model, option)} is {gain} as fast, but reads a copy that has lost detail. "
        f"--allow-lossy admits it. Avoid it when: {model.candidates[option.candidate].avoid_when}"
    )


def cautions(model: Model, needs: Needs, option: Option) -> list[str]:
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
    if model.cache == "cold":
        notes.append("These speeds are of a cold cache, and hold for a disk like the measured one.")
    elif not model.in_ram and size > needs.ram:
        notes.append(
            f"The files ({show_bytes(size)}) will not stay in RAM, so see the advice for a cold "
            "cache too."
        )
    for case in model.candidates:
        left_out = f"“{case.title}” is left out, as it is for up to {case.most_items:,.0f} items."
        if 0 < case.most_items < items and left_out not in notes:
            notes.append(left_out)
    if model.strategies_unmeasured:
        names = ", ".join(model.strategies_unmeasured)
        notes.append(f"These strategies have no usable run here, and were left out: {names}.")
    return notes
