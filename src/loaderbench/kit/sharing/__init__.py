"""These containers keep one copy, shared or mapped, for all of a node's workers and ranks."""
