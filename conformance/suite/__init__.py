"""Declaring a suite, and finding one by name."""
