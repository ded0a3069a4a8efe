"""Throughput and whole-tree memory of PyTorch data pipelines, on identical workloads."""

from loaderbench.api import read_results, run

__all__ = ["__version__", "read_results", "run"]
__version__ = "0.2.0"
