"""This package writes whole scripts from the very code that the suite measures."""
