"""Evaluation and comparison: tables, no drawing."""
