"""Throughput and whole-tree memory of PyTorch data pipelines, on identical workloads."""
