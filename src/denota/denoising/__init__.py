"""The `Denoiser` and its methods."""
