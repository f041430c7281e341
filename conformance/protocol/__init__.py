"""The adapter protocol: JSON Schemas and the typed Python interfaces."""
