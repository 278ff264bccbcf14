"""The public functions, one for each command. Each imports what does the work only when it is called."""
