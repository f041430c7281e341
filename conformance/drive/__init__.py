"""Drive: sending the steps of a trace to a target, live or from a tape."""
