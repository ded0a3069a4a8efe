"""This package measures the memory of a process tree from outside it."""
