"""The messages between the controller and the proxy, a batch or an evaluation. No I/O."""
