"""Hair of cards: its styles, how it is combed, and its strands."""
