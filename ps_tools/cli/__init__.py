"""One thin module a command. Only this package imports click and rich."""
