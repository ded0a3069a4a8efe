"""This package says what is to be measured of a user's code, and has each contender checked.

functions   finds the functions that a command names
torchrun    turns a command that starts several ranks into one that starts one
target      finds the function or the script that `tune` is given
script      runs a trial inside an unedited script
checkout    asks git for a revision, and for how the working tree differs from it
grid        makes the cases of each function, from `--set`
checking    records each case's samples, and judges them
ranks       counts what a case's ranks get in an epoch, and after a resume
job         holds what `loaderbench run FILE.py` was asked to do, and stores its run
comparison  checks and times the functions against the first
"""
