"""Lists of marker genes, from a file or a Python object to a model."""
