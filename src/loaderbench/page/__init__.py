"""This package has the parts that all HTML pages share, and the page of a user's own run."""
