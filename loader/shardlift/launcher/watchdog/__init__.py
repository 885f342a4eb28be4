"""The launcher's watchdog, which distinguishes a hung engine from a busy one.

docs/startup.md has the rules and their limits.
"""
