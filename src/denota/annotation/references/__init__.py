"""From one or several labelled data sets to what a method trains on, and the audit of their labels."""
