"""The agent is the code that `doctor` loads into the user's own Python processes.

It uses the standard library alone, and of ours only itself and the causes' probes, because the
user's interpreter need not have loaderbench. While the script runs, it draws none of that script's
random numbers and fetches no sample.
"""
