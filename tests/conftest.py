import os

# The tests start hundreds of interpreters, and each would compile the whole package and its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
