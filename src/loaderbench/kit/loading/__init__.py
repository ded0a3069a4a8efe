"""These modules make up `loaderbench.kit.DataLoader`, in the order in which a batch meets them.

loader     the public class and its options; `auto` chooses a number of workers
passes     begins a pass and counts the epochs; `starting` starts its workers
iterators  what `iter(loader)` returns, and which of several is the training loop's
epoch      which batch is made when and by whom; `order` draws the indices
processes  the workers, as the main process sees them; `local` does without processes
worker     the life of one worker process; `seeds` seeds it
fetch      reads the samples of one batch; `failures` carries its errors
stacking   collates them into reused memory, which `blocks` manages
transport  turns a batch into a message, for a `channel`; `views` keeps its tensors' layout
pinning    moves batches to pinned memory

`wrappers` finds torch's DataLoader inside an object that holds one.

These modules resume a run:

state      the classes of a state; `serialization` stores them, and `migration` reads old formats
resuming   takes a state, and goes on from one
progress   how far one iterator has come
trainers   how many batches were really used, as `in_lightning` and `in_accelerate` find out
tracking   follows each copy of the Dataset; `rewinding` puts it back; `fingerprints` checks it
rngs       finds the RNGs that user code refers to; `stateful` handles its `state_dict`
"""
