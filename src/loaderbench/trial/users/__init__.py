"""The trial of a loader that the user wrote, for `run FILE.py` and for `tune`.

source     imports the user's file; `survey` lists its functions
function   calls one of them, and times or records what it returns
loaders    tells what was returned, and reads or changes its settings
layout     finds the samples in a batch of any structure
reader     takes the batches while the clock runs; `split` notices a stream that workers repeat
recording  writes the samples down for the check; `seeding` seeds each of them
"""
