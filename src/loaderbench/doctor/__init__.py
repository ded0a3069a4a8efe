"""Diagnosing a training script that runs unmodified."""
