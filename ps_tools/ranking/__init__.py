"""Ratings from orderings: the mathematics, which knows only indices, and the tournaments that gather the orderings."""
