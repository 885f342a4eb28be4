"""Pure decisions, with the time as an argument."""
