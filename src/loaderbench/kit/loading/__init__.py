"""The parts of `loaderbench.kit.DataLoader`, in the order in which a batch meets them.

loader     the public class and its options; `auto` chooses a number of workers
passes     begins a pass and counts the epochs; `starting` starts its workers
epoch      which batch is made when and by whom; `order` draws the indices
processes  the workers, as the main process sees them; `local` does without processes
worker     the life of one worker process; `seeds` seeds it
fetch      reads the samples of one batch; `failures` carries its errors
stacking   collates them into reused memory, which `blocks` manages
transport  turns a batch into a message, for a `channel`; `views` keeps its tensors' layout
pinning    moves batches to pinned memory

And those that resume a run:

resuming    writes a state, and goes on from one; `migration` reads the older formats
progress    how far the pass has come; `trainers` says how many batches were really used
bookkeeper  follows each copy of the Dataset, whose place `places` describes
rewinding   puts a copy back to its place; `fingerprints` tells whether it got there
owned       finds the generators and states inside a Dataset or sampler
"""
