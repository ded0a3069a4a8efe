"""This program stands in for a script that starts slowly, and iterates its saved loader."""

import os
import pickle
import sys

if __name__ == "__main__":
    with open(sys.argv[1], "rb") as snapshot:
        folder, sys.path[:] = pickle.load(snapshot)
        os.chdir(folder)
        iter(pickle.load(snapshot))
