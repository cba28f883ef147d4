"""Each method's accuracy on the user's own labelled cells."""
