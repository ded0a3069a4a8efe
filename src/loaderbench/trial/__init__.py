"""The part that runs inside the measured process tree. It is the only one to import torch."""
