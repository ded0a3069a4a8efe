"""Formats of files: npy and npz, tokenised documents, and parts of JPEGs."""
