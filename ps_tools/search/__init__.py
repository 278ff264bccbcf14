"""Finding papers for a query, and reordering them by their chance of acceptance."""
