"""This package plans comparisons and runs them under asv. It imports no torch."""
