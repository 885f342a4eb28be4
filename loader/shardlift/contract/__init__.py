"""The messages and constants that the operator and the programs in its pods agree on. No I/O."""
