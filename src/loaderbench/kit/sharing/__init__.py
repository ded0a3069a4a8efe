"""Data that all of a node's workers and ranks hold once, in shared or mapped memory."""
