"""The comparisons, as asv benchmarks: one file each."""
