"""Adapting to a query: what the first phase of prediction learns from a sample of its cells."""
