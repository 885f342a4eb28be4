"""Decisions about a ModelGateway."""
