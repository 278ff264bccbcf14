"""Anonymize papers, predict their decisions, rank them, and measure how much the answers are worth."""

__version__ = "0.1.0"
