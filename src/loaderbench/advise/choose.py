"""This module chooses among the predicted options."""

import itertools
import math
from dataclasses import dataclass

from loaderbench.advise import wording
from loaderbench.advise.predict import cores_of_a_rank, predict, samples_needed_per_s
from loaderbench.advise.types import Advice, Model, Needs, Option

AS_FAST = 0.9


def _options(model: Model, needs: Needs) -> list[Option]:
    """Predict every option that suits the user's needs.

    The options of one case stand together, and begin with its measured number of workers.
    """
    cores, options = cores_of_a_rank(needs), []
    items = needs.items or model.candidates[0].params["items"]
    counts = [*(2**power for power in range(14) if 2**power < cores), cores]
    for place, case in enumerate(model.candidates):
        measured, method = case.params["workers"], case.params["start_method"]
        starts = case.on_threads or not measured or needs.start_method in ("", method)
        within_limit = not case.most_items or items <= case.most_items
        if starts and within_limit and (case.workload == model.workload or needs.gpus > 1):
            for workers in [measured, *(n for n in counts if case.scales and n > measured)]:
                options.append(predict(model, place, needs, workers))
    return options


@dataclass(frozen=True)
class Race:
    """A race compares options by their speed over the whole training."""

    epochs: float
    demand: float

    def pace(self, option: Option, speed: float) -> float:
        if not self.epochs:
            return speed
        samples = self.epochs * option.params["items"]
        return samples / (option.conversion_s + samples / min(speed, self.demand or speed))

    def _leanest_of_the_fastest(self, options: list[Option]) -> Option:
        fastest = max(options, key=lambda one: self.pace(one, one.samples_per_s))
        bar = self.pace(
            fastest, max(fastest.samples_per_s_range[0], AS_FAST * fastest.samples_per_s)
        )
        close = (
            one for one in options if one is fastest or self.pace(one, one.samples_per_s) >= bar
        )
        return min(close, key=lambda one: one.peak_bytes)

    def winner(self, options: list[Option]) -> Option | None:
        """Return the option with the least RAM among the fastest, or None if there is no option.

        Where speeds are not known, the cases are compared as they were measured.
        """
        if not all(option.speed_is_known for option in options):
            cases = itertools.groupby(options, lambda option: option.candidate)
            case = self._leanest_of_the_fastest([next(of_one) for _, of_one in cases]).candidate
            options = [option for option in options if option.candidate == case]
        return self._leanest_of_the_fastest(options) if options else None


def _without_a_choice(
    model: Model, needs: Needs, options: list[Option], usual: Option | None
) -> Advice:
    leanest = min(options, key=lambda option: option.peak_bytes, default=None)
    method, paragraphs = needs.start_method, []
    notes = [f"No stored run uses {method}: measure it with --set start_method={method}."]
    if leanest:
        notes = [wording.nothing_fits(model, needs, leanest)]
        notes += wording.cautions(model, needs, [leanest])
        paragraphs = [wording.paragraph(model, needs, "Nearest:", leanest, usual)]
    return Advice(None, None, leanest, paragraphs, notes, options, wording.measure_command(model))


def _break_even_epochs(model: Model, chosen: Option, usual: Option, demand: float) -> float | None:
    if chosen.speed_is_known and usual.speed_is_known:
        cost = (chosen.conversion_s - usual.conversion_s) / chosen.params["items"]
        fast, slow = min(chosen.samples_per_s, demand or math.inf), usual.samples_per_s
    else:
        ours, theirs = model.candidates[chosen.candidate], model.candidates[usual.candidate]
        cost = ours.conversion_s_per_item - theirs.conversion_s_per_item
        fast, slow = ours.speed[0], theirs.speed[0]
    return cost / (1 / slow - 1 / fast) if cost > 0 and slow < fast else None


def advise(model: Model, needs: Needs) -> Advice:
    every, demand = _options(model, needs), samples_needed_per_s(model, needs)
    race = Race(needs.epochs, demand)
    barred = {n for n, case in enumerate(model.candidates) if case.lossy and not needs.allow_lossy}
    options = [option for option in every if option.candidate not in barred]
    usual = race.winner([option for option in options if option.strategy == model.baseline])
    fitting = [option for option in options if option.peak_bytes_range[1] <= needs.ram]
    feeding = [option for option in fitting if 0 < demand <= option.samples_per_s_range[0]]
    enough = [option for option in feeding if option.strategy == model.baseline]
    contenders = fitting if needs.epochs else feeding or fitting
    chosen = min(enough, key=lambda o: o.peak_bytes) if enough else race.winner(contenders)
    if not chosen:
        return _without_a_choice(model, needs, options, usual)

    notes = []
    if enough:
        notes.append("The usual loader keeps up with your training step, so leave it as it is.")
    if usual and not model.in_ram:
        chosen.break_even_epochs = _break_even_epochs(model, chosen, usual, demand)
        if chosen.break_even_epochs:
            notes.append(wording.break_even(needs, chosen, usual))
    lossy = [o for o in every if o.candidate in barred and o.peak_bytes_range[1] <= needs.ram]
    if not feeding and (tempting := race.winner([*fitting, *lossy])) and tempting in lossy:
        notes.append(wording.lossy_alternative(model, tempting, chosen))
    runner_up = race.winner([option for option in fitting if option.strategy != chosen.strategy])
    shown = {"Use": chosen, **({"Runner-up:": runner_up} if runner_up else {})}
    paragraphs = [wording.paragraph(model, needs, word, one, usual) for word, one in shown.items()]
    notes += wording.cautions(model, needs, list(shown.values()))
    return Advice(
        chosen, runner_up, None, paragraphs, notes, options, wording.measure_command(model)
    )
