"""The rules that decide what is removed from a paper to anonymize it."""
