"""What `Annotator` and `Denoiser` share: settings, the runtime and the model file."""
