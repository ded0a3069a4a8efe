"""Comparing functions of the user's, with each other or with another revision of themselves.

functions   finds the functions that a command names
grid        the cases of each, from `--set`
checking    records each case's samples, and judges them
comparison  `loaderbench run FILE.py`
gate        `--against REV`, with these parts:

checkout    asks git how the working tree differs from the revision
mirror      builds the files of each `side`, out of `links` to the user's
enter       starts a trial as a side, under `landlock`; `inject` adds `redirect` and `file_guard`
provenance  refuses sides that have run the same code
caches      finds the caches that were there before the gate
"""
