"""Keep the state of a daily digest of arXiv categories, choose its papers, and write its pages."""
