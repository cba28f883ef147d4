"""The methods that the LIDER paper compares itself with."""
