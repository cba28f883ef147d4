"""What differs between two conditions: the abundance of each cell type, and its genes."""
