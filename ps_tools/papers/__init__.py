"""From a PDF or markdown to blocks of text, to one list of what to remove, to the views of a paper."""

RULES_VERSION = 1
"""Raise this with any change to what is removed or drawn: it is part of every cache key."""
