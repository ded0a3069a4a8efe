"""Finding files, their labels and their splits, writing them safely, and naming them in errors."""
