"""Watches, the work queue and the loops that drive the decisions."""
