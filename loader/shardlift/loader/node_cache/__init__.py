"""The node cache: it keeps chunks on a volume, so that a node reads them from the store once."""
