"""Idempotent forks of a conversation."""
