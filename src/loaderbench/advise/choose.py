"""Choosing among the predicted options.

The site's form runs a translation of this file, `predict` and `wording`, so the three keep to the
part of Python that `site.translate` takes.
"""

import math

from loaderbench.advise.predict import cores_of_a_rank, predict, ranks_of
from loaderbench.advise.types import Advice, Model, Needs, Option
from loaderbench.advise.wording import cautions, lossy_alternative, paragraph
from loaderbench.common.units import show_bytes


def nearest(
    models: list[Model], cores: int, gpus: int, variant: str, cache: str = "warm"
) -> Model | None:
    """The first of those on the right device whose machine has the closest number of cores."""
    share = max(1, cores // max(1, gpus))
    fitting = [m for m in models if variant in ("", m.variant) and (gpus or m.device == "cpu")]
    fitting = [m for m in fitting if m.cache == ("warm" if m.in_ram else cache)]
    fitting = [m for m in fitting if m.device == "cuda"] or fitting
    return min(fitting, key=lambda m: max(m.cores / share, share / m.cores), default=None)


def _options(model: Model, needs: Needs) -> list[Option]:
    cores, options = cores_of_a_rank(needs), []
    items = needs.items or model.candidates[0].params["items"]
    counts = [*[2**power for power in range(14) if 2**power < cores], cores]
    for place in range(len(model.candidates)):
        case = model.candidates[place]
        measured, method = case.params["workers"], case.params["start_method"]
        starts = case.on_threads or not measured or needs.start_method in ("", method)
        within_limit = not case.most_items or items <= case.most_items
        if starts and within_limit and (case.workload == model.workload or needs.gpus > 1):
            for workers in [measured, *[n for n in counts if case.scales and n > measured]]:
                options.append(predict(model, place, needs, workers))
    return options


def _best(options: list[Option]) -> Option | None:
    """The leanest of those that are within the uncertainty of the fastest, and within 10% of it."""
    if not options:
        return None
    fastest = max(options, key=lambda option: option.samples_per_s)
    bar = max(fastest.samples_per_s_range[0], 0.9 * fastest.samples_per_s)
    return min([o for o in options if o.samples_per_s >= bar], key=lambda o: o.peak_bytes)


def _without_a_choice(
    model: Model, needs: Needs, options: list[Option], usual: Option | None, demand: float
) -> Advice:
    leanest = min(options, key=lambda option: option.peak_bytes, default=None)
    method, paragraphs = needs.start_method, []
    notes = [f"No stored run uses {method}: measure it with --set start_method={method}."]
    if leanest:
        need, ram = show_bytes(leanest.peak_bytes_range[1]), show_bytes(needs.ram)
        notes = [
            f"Nothing fits: the nearest option needs {need} to be safe, and you have {ram}.",
            *cautions(model, needs, leanest),
        ]
        paragraphs = [paragraph(model, needs, "Nearest:", leanest, usual, demand)]
    return Advice(
        recommendation=None,
        runner_up=None,
        nearest=leanest,
        paragraphs=paragraphs,
        notes=notes,
        options=options,
    )


def advise(model: Model, needs: Needs) -> Advice:
    every = _options(model, needs)
    options = [o for o in every if needs.allow_lossy or not model.candidates[o.candidate].lossy]
    batch_size = needs.batch_size or model.candidates[0].params["batch_size"]
    demand = ranks_of(needs) * batch_size * 1000 / needs.step_ms if needs.step_ms else 0
    usual = _best([option for option in options if option.strategy == model.baseline])
    fitting = [option for option in options if option.peak_bytes_range[1] <= needs.ram]
    feeding = [option for option in fitting if 0 < demand <= option.samples_per_s_range[0]]
    enough = [option for option in feeding if option.strategy == model.baseline]
    chosen = min(enough, key=lambda o: o.peak_bytes) if enough else _best(feeding or fitting)
    if not chosen:
        return _without_a_choice(model, needs, options, usual, demand)

    notes = []
    if enough:
        notes.append("The usual loader keeps up with your training step, so leave it as it is.")
    useful = min(chosen.samples_per_s, demand) if demand else chosen.samples_per_s
    cost = model.candidates[chosen.candidate].conversion_s_per_item
    if cost and usual and not model.in_ram and usual.samples_per_s < useful:
        chosen.break_even_epochs = cost / (1 / usual.samples_per_s - 1 / useful)
        epochs = math.ceil(chosen.break_even_epochs * 10) / 10
        notes.append(f"Its one-off preparation pays for itself after {epochs:,.1f} epochs.")
    tempting = _best([o for o in every if o not in options and o.peak_bytes_range[1] <= needs.ram])
    if tempting and not feeding and tempting.samples_per_s > chosen.samples_per_s:
        notes.append(lossy_alternative(model, tempting, chosen))
    runner_up = _best([option for option in fitting if option.strategy != chosen.strategy])
    paragraphs = [paragraph(model, needs, "Use", chosen, usual, demand)]
    if runner_up:
        paragraphs.append(paragraph(model, needs, "Runner-up:", runner_up, usual, demand))
    return Advice(
        recommendation=chosen,
        runner_up=runner_up,
        nearest=None,
        paragraphs=paragraphs,
        notes=[*notes, *cautions(model, needs, chosen)],
        options=options,
    )
