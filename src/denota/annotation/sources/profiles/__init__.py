"""Tables of genes by types, from bulk samples or the means of clusters."""
