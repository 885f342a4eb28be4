"""Decisions about an EnginePool."""
