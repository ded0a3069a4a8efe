"""This package finds out by running them what the steps of one sample cost, and which are random.

profile   runs a pipeline's steps, and notes their time, their output and their draws
changing  finds the attributes and globals that the script changes while it trains
table     gives a loader's steps as rows, from the read to the trip from the worker
"""
