"""The workloads: data, and what a correct epoch of it is."""

import importlib

from loaderbench.workloads.base import Workload


def get(name: str) -> Workload:
    workload: Workload = importlib.import_module(f"{__name__}.{name}").WORKLOAD
    return workload
