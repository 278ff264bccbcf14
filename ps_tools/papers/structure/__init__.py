"""A paper's structure: lines grouped into blocks, the blocks' roles, sections, and markdown in and out."""
