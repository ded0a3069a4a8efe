"""This package deals with the system and the hardware: processes, memory, limits and the GPU."""
