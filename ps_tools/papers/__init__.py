"""Turn a PDF, LaTeX source or markdown into blocks of text, decide what to remove, and make a paper's views."""

RULES_VERSION = 3
"""Raise this by one whenever a paper would be rendered or anonymized differently. `tests/test_rules_version.py` checks it.

It is part of every cache key and of every mark of anonymity, so that neither outlives the rules that made it. Compare it
only for equality, and never use a number twice: stored records hold 1, or a hash of up to 32 bits.
"""
