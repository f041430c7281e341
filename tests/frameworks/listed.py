"""Every listed store, and the releases that CI runs them on."""

import re
from pathlib import Path

from tests.frameworks.stores import adk, claude, langgraph, openai

STORES = [*langgraph.STORES, *adk.STORES, *openai.STORES, *claude.STORES]
FAULTS = [(store, fault) for store in STORES for fault in store.faults]

_REQUIREMENTS = Path(__file__).with_name("requirements.txt").read_text()
PINNED = dict(re.findall(r"^([\w-]+)(?:\[.*\])?==(\S+)", _REQUIREMENTS, re.MULTILINE))
