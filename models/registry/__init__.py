"""A versioned registry of agents and tools."""
