"""This package advises which pipeline to build, from a model fitted to stored runs."""
