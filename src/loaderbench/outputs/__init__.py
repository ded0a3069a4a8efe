"""Whether two loaders give the same samples. Nothing here imports torch.

record    the samples of a few seeded epochs, which a trial writes down
padding   sets aside what a batch adds to its shorter samples
pairing   finds the same sample in two epochs
distance  how far apart two values are, and whether that is allowed
habits    which fields of one loader are random
matching  goes through an epoch, sample by sample
verdict   judges a contender's record against its reference's
"""
