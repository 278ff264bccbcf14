"""llama.cpp: its converter, its files, and its runtime in a process of its own."""

VERSION = "0.3.38"
"""The required version of llama-cpp-python. Its bindings are raw ctypes, so any other version may crash."""
