"""Run tournaments that order papers, and fit ratings to the orderings. `core` holds the mathematics."""
