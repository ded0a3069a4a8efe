"""This package holds the errors, units and safe file writing that every layer uses."""
