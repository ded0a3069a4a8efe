"""This package is `loaderbench run FILE.py --against REV`, which compares two revisions.

run         compares each function's output, and then its speed and memory
timing      times both sides of each case until the verdict is settled
mirror      builds the files of each `side`, out of `links` to the user's
enter       starts a trial as a side, under `landlock`; `inject` adds `redirect` and `file_guard`
provenance  refuses sides that have run the same code
caches      finds the caches that were there before the gate
"""
