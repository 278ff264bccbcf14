"""Anonymize papers, predict their decisions, and measure how much the predictions are worth."""

__version__ = "0.1.0"
