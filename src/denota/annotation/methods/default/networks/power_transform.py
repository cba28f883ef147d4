"""The scale on which the annotator's networks see counts. Prediction needs it too, and loads no torch."""

POWER = 0.35
"""Counts enter as this root of themselves. It flattens as a logarithm does, yet depth stays a factor that cancels."""
MEAN_SQUARE = 0.25
"""Each cell is then scaled so that its genes have this mean square."""
