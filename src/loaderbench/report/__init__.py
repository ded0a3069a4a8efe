"""This package turns trial records into rows, answers and tables."""
