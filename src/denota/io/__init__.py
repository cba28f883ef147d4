"""One reader for each format; writers; the model file."""
