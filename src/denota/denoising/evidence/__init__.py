"""Whether denoising helped, by molecular cross-validation."""
