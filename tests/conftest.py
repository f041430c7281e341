import os

# The tests start hundreds of interpreters, and each would compile the whole package and its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# The tests keep every core busy already, so no job forks unless its test asks for that.
os.environ["PYTHON_CPU_COUNT"] = "1"

# A test that names no seed gets the same one each time: from the variable in a command, and from CI under Hypothesis.
os.environ |= {"STATECERT_SEED": "1", "CI": "true"}
