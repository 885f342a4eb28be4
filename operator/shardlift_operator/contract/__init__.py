"""The messages that the controller exchanges with proxies and with batch and evaluation Jobs.

This package does no I/O.
"""
