"""The default annotation method."""
