"""Certificates: signed evidence of a deep run, which anyone can check without the backend."""
