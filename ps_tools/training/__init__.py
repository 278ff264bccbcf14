"""Making models from labelled papers."""
