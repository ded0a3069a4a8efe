"""Comparing functions of the user's, with each other or with another revision of themselves.

functions   finds the functions that a command names
grid        the cases of each, from `--set`
checking    records each case's samples, and judges them
comparison  `loaderbench run FILE.py`
gate        `--against REV`; `checkout` copies that revision, and `inject` imports from it
"""
