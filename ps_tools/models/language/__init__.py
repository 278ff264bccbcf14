"""The code that all language models share, and the scorer for GGUF files."""
