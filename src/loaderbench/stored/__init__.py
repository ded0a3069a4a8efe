"""This package defines what a run stores: its records' schema, their metrics and their files."""
