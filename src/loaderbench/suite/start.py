"""This module turns the arguments of `loaderbench run` into checked plans, anew or to resume."""

from loaderbench.common.errors import UserError
from loaderbench.suite import grid
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request
from loaderbench.supervisor import launch


def choose(names: list[str], size: str) -> list[grid.Comparison]:
    """Return the comparisons of these names, or without names those that run by default."""
    if names:
        return [grid.comparison(name) for name in dict.fromkeys(names)]
    known = grid.comparisons().values()
    return [c for c in known if c.by_default and (c.in_quick or size != "quick")]


def plans_for(request: Request, comparisons: list[grid.Comparison]) -> list[Plan]:
    for nodes in request.overrides.get("nodes", []):
        launch.require_meeting_place(nodes)
    plans = [Plan(comparison, request) for comparison in comparisons]
    known = sorted({name for plan in plans for name in plan.strategies})
    for name in request.overrides.get("strategy", []):
        if name not in known:
            raise UserError(f"--set strategy={name}: choose from {', '.join(known)}")
    return [plan for plan in plans if plan.cases]
