"""This package decides whether two loaders give the same training data. It never imports torch.

rules         holds the rules for counts, order and distance, which the suite's strategies share
record        holds the samples of a few epochs, which a trial writes down
joined        hands the rows of a field that is joined over a batch back to their samples
padding       measures what a batch adds to its shorter samples, and removes it
form          compares the fields, their dtypes and their shapes
profile       tells what one loader's own epochs show: its random fields, its labels, its shuffle
pairing       finds the same sample in two loaders
distance      says how far apart two values are, and whether that is allowed
matching      compares an epoch's values, sample by sample
coupling      tells whether two loaders made the same random draws
summaries     reduces a sample to a few numbers, such as its brightness and its sharpness
ranges        checks that random fields are finite and in range
draws         chooses the draws that are compared
significance  holds the statistical tests
distribution  compares random fields over many draws, `paired` or `unpaired`, as `findings`
tokens        compares rows of tokens that are packed or cut in another way
variety       finds augmentation that a cache or a seed has frozen
order         compares the length of the epochs, their shuffle and their balance of classes
split         finds an iterable Dataset of which every worker yields all
account       counts what the ranks and workers yield in an epoch, and `account_text` says it
mixing        measures what a batch is worth in independent samples
identity      knows a sample on any rank by its steady fields
resuming      counts what an epoch loses and repeats when it is cut and resumed
pictures      draws wrong images beside the reference's
verdict       puts all of these together
"""
