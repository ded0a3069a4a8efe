from collections.abc import Iterator

from loaderbench.doctor import growth, names
from loaderbench.doctor.agent.census import LONGEST_CHAIN
from loaderbench.doctor.agent.schema import Tick
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

LEAST_GRAPHS = 100


def _longest_climb(container: growth.Container) -> tuple[float, int]:
    """Return the largest rise over three or more ticks in a row, and the batches that it took."""
    batches = {
        tick.time: tick.state.batches or tick.state.in_model for tick in container.process.all(Tick)
    }
    best, start = (0.0, 0), 0
    for at, (time, length) in enumerate(container.lengths):
        if at and length <= container.lengths[at - 1][1]:
            start = at
        elif at - start >= 2:
            first_time, first = container.lengths[start]
            best = max(best, (length - first, batches[time] - batches[first_time]))
    return best


def _evidence(container: growth.Container) -> str:
    """Describe how a container keeps autograd graphs, or return '' if it does not grow.

    A sum or list that is reset each epoch still counts: it holds a whole epoch of graphs.
    """
    rise, steps = _longest_climb(container)
    lengths = [length for _, length in container.lengths]
    a_link_a_step = rise >= LEAST_GRAPHS and steps >= LEAST_GRAPHS / 4 and rise >= 0.9 * steps
    if container.holds == "chain":
        if a_link_a_step or sum(length >= LONGEST_CHAIN for length in lengths) > 1:
            return f"its autograd graph grows with each step, to a depth of {max(lengths):,.0f}"
    elif a_link_a_step or (container.growing and lengths[-1] - lengths[0] >= 16):
        return f"it grew to {max(lengths):,.0f} tensors, each of which still has its autograd graph"
    return ""


def _fix(container: growth.Container) -> str:
    held, scope = names.expression(container.name), names.scope(container.name)
    if container.holds == "chain":
        return f"# In {scope}, add only numbers to it, and no tensors:\n{held} += value.item()"
    return f"# In {scope}, keep the values without their graph:\n{held}.append(output.detach())"


def detect(evidence: Evidence) -> Iterator[Sighting]:
    """Report tensors that are kept with their autograd graphs.

    The sums of one object, such as a meter's total and its mean, are one fault.
    """
    owners = set()
    for container in growth.main_containers(evidence):
        owner = container.process.pid, names.scope(container.name)
        if container.holds_graphs and owner not in owners and (text := _evidence(container)):
            if container.holds == "chain" and " in " not in container.name:
                owners.add(owner)
            fix = _fix(container) if names.is_code(container.name) else ""
            yield Sighting(container.name, text, growth_of=container.process.pid, fix=fix)


CAUSE = Cause(
    id="retained-graph",
    symptom="The main process grows with each step",
    mechanism="outputs or losses are kept with their graphs",
    remedy="`no_grad`, `.item()`",
    fix=(
        "total += loss.item()  # for sums\n"
        "with torch.no_grad():  # for predictions\n"
        "    predictions.append(model(x))"
    ),
    detect=detect,
    comparison="`training-loop` (predictions, losses)",
)
