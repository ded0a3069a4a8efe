"""This package runs each trial in a fresh process tree and watches it. It imports no torch."""
