"""I/O with Kubernetes, the store, Prometheus and pods."""
