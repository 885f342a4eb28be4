"""The controller's clients for the API server, the store, Prometheus and pods."""
