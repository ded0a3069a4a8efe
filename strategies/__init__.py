"""The contenders: a folder for each workload, and a file for each strategy."""
