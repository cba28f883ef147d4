"""What can be said of a query as a whole, once each cell has its label."""
