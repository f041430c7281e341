"""Session-scoped permission grants."""
