"""What `Annotator` and `Denoiser` share: their constructor, registry, settings, runtime and model file."""
