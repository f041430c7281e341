"""The bundled backends. They import the protocol and never a model."""
