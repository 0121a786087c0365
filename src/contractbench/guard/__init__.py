"""Keep long tokens and signed URLs out of a model's hands."""
