"""Each module here is one kind of change that `tune` tries inside an unedited Dataset.

A module defines a subclass of `Change`, which `loaderbench.kit` exports under the module's name in
capitalised words. `tune` tries each one that fits, alone and together with the others.
"""
