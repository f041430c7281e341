"""Renames the key of a journal's texts. With `--by-name`, it sorts the rows by their numbers as text."""

import json
import sys
from pathlib import Path

path = Path(sys.argv[1], "journal.json")
rows = dict(enumerate(json.loads(path.read_text())))
order = sorted(rows, key=str if "--by-name" in sys.argv else None)
path.write_text(json.dumps([{"topic": rows[number]["topic"], "body": rows[number]["text"]} for number in order]))
