"""Where papers come from: OpenReview, arXiv, lists of accepted papers, and published corpora."""
