"""Cell types and their relations: the hierarchy, the Cell Ontology, and names across references."""
