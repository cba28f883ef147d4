"""Taking batch effects out of an embedding."""
