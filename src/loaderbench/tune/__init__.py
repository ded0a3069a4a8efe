"""Searching DataLoader settings for a dataset of the user."""
