"""Pure reference models and the rule catalogue. No I/O, no Hypothesis."""
