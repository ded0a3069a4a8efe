"""This package builds the static site from stored results."""
