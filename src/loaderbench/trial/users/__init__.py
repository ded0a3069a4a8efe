"""This package runs the trial of a loader that the user wrote, for `run FILE.py` and `tune`.

source      imports the user's file
survey      lists the file's functions
function    calls one of them, and times or records what it returns
loaders     tells what was returned, and reads or changes its settings
layout      finds the samples in a batch of any structure
reader      takes the batches while the clock runs
split       notices an IterableDataset that every worker repeats
recording   writes the epochs down for the check
unbatching  takes each recorded batch apart into samples
sampling    notes the batch sampler's indices, and replays them
seeding     seeds the RNGs for each sample
"""
