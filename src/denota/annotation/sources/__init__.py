"""Models from what is known of types without reference cells: markers, profiles and published models."""
