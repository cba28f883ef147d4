"""Finding the samples in folders and archives, each of them once."""
