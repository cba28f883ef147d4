"""The default method's autoencoders."""
