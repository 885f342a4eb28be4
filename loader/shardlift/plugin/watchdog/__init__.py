"""Sends the heartbeats that let the launcher distinguish a hung engine from a busy one."""
