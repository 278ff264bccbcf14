"""Two ways in which a measured accuracy can be false: a corpus that leaks, and a judge that remembers."""
