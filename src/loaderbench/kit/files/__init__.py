"""This package finds files, labels and splits, writes files safely, and names them in errors."""
