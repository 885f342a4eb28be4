"""Sends the heartbeats from which the launcher tells a hung engine from a busy one."""
