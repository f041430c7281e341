"""Judge: whether the replies of one store obey the schemas and the model."""
