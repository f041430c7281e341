"""Diagnose: from a failing trace to the rule that is really broken, and its shortest trace."""
