"""Audits for two causes of a falsely high accuracy: a corpus that leaks, and a judge that remembers."""
