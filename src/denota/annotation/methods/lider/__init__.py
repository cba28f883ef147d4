"""LIDER, and its control on principal components."""
