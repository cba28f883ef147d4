"""The one type through which a data set is read; its scale, genes and labels."""
