"""This package searches for the best DataLoader settings for a user's loader.

search     runs the trials and the checks, within the time
rounds     chooses the settings of each round: a hill climb, a grid, and the leaders' repeats
standings  holds the trials so far, and says which case has won
rewrites   changes the loader inside a trial
call       writes the DataLoader call of a case
"""
