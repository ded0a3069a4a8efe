"""This package writes down a loader's epochs inside a trial, for `loaderbench.check` to judge.

recorder    chooses the epochs that are read, and reads them
shares      writes down one rank's share of an epoch, from its sampler or from its samples
unbatching  takes each recorded batch apart into samples
sampling    notes the batch sampler's indices, and replays them
entropy     fixes the seeds of generators that are built without one
seeding     seeds the RNGs for each sample, and notes what the workers do
"""
