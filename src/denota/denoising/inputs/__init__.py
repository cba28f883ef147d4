"""From a data set to what a denoiser reads: its cells, genes and samples, and their molecules."""
