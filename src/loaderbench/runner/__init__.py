"""Planning and supervising trials. Nothing here imports torch."""
