"""This package takes an unedited Dataset apart into steps, so that a change can replace some.

pipeline    holds the steps of one sample, and runs them
statements  compiles each statement of a method into a step
parsing     finds the steps of a Dataset's `__getitem__`, its methods and its `Compose`
watching    notices when the script changes what a rewritten step has relied on
dataset     gives a Dataset that runs the changed steps
loader      gives a loader other settings and that Dataset
pixels      holds a picture as a uint8 tensor between steps
"""
