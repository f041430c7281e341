"""Checks an HTTP adapter against the OpenAPI document, with requests that Schemathesis makes from it."""
