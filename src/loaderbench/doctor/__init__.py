"""This package diagnoses a training script that runs unmodified."""
