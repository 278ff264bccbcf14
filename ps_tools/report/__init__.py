"""The static site that ps-report writes."""
