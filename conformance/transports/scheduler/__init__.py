"""Runs calls on a Python backend one at a time, and stops them at chosen lines and awaits."""
