"""What a query's own structure adds to the evidence of a model that has no reference cells."""
