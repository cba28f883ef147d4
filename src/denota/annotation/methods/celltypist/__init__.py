"""CellTypist's published models."""
