"""Linear models, of which the built-in model is one."""
