"""LaTeX sources: unpacked, switched to review mode, scrubbed, and compiled to a PDF for the usual rules."""
