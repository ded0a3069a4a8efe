"""This package searches for the best DataLoader settings for a user's Dataset."""
