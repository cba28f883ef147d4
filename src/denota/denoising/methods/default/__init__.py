"""The default denoising method."""
