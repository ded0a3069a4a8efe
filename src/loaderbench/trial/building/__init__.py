"""This package builds a user's loader inside a trial.

source    imports the user's file
survey    lists the file's functions
function  calls one of them, and hands what it returns to the trial
sites     notes which of the user's calls built each loader
loaders   tells what was returned, and reads its settings
"""
