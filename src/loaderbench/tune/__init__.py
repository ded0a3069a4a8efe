"""This package searches for a faster loader inside a user's script, and writes it as a patch.

search      runs the trials within the time, and ends with a winner that is checked
rounds      chooses the cases of each round: the promising changes, a hill climb, a grid, repeats
standings   holds the trials so far, and says which case has won
proposals   describes a combination of the kit's changes
candidates  gives the task of each case: a rewrite of the loader, or the patched script
proof       checks a case against the user's own loader
edit        says in what a case differs from the user's loader
patch       writes an edit into a copy of the user's file
outcome     says what was found

These run inside a trial:

rewrites    changes and inspects the loader
proposing   finds the changes that fit its steps
resume      iterates a saved loader, in place of a script that starts slowly
"""
