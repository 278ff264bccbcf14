"""Find what identifies a paper: names, institutions, venues, links and grants. `detector` is the way in."""
