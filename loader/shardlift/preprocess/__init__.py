"""The inspect and preprocess Jobs, which turn a source into an artifact in the store."""
