"""Scorers, their cards, and applying them to records."""
