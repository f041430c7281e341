"""Run a trace, judge it, explore, minimise. Nothing here knows a suite by name."""
