"""This workload is `metadata`, split between the ranks of a distributed job."""

from dataclasses import replace

from loaderbench.workloads import metadata

WORKLOAD = replace(metadata.WORKLOAD, name="ranks", across_ranks="", order=80)
