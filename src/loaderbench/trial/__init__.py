"""This package runs inside the measured process tree, so that the supervisor imports no torch."""
