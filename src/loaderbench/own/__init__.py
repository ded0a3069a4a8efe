"""This package compares the user's functions, with each other or with another git revision.

functions   finds the functions that a command names
grid        makes the cases of each function, from `--set`
checking    records each case's samples, and judges them
comparison  does the work of `loaderbench run FILE.py`
gate        does the work of `--against REV`, with these parts:
  checkout    asks git how the working tree differs from the revision
  mirror      builds the files of each `side`, out of `links` to the user's
  enter       starts a trial as a side, under `landlock`; `inject` adds `redirect` and `file_guard`
  provenance  refuses sides that have run the same code
  caches      finds the caches that were there before the gate
"""
