"""Cell labels from a column or a file."""
