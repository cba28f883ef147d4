"""Annotation from lists of marker genes."""
