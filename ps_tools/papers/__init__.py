"""From a PDF or markdown to blocks of text, to one list of what to remove, to the views of a paper."""
