"""The drafts of one paper: listing them from git, and finding what their author changed."""
