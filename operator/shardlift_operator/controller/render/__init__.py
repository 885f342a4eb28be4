"""Pure functions that build the Kubernetes objects that a custom resource owns."""
