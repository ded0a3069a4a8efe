"""This package reads file formats, such as npy, npz, tokenised documents and parts of JPEGs."""
