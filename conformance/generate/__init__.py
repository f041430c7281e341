"""Generate: what to try next, from directed scenarios to random traces, races and kills."""
