"""The `Annotator`, its methods, confidence and novelty."""
