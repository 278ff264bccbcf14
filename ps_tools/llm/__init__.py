"""Ask chat models and agents, with a log of paid replies and a cap on cost."""
