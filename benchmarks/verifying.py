"""The time of `verify` over that of `certify`, and the memory that `verify` needs.

Usage: python benchmarks/verifying.py [TARGET AND OPTIONS OF certify]

The default, `memory`, is the hardest case: no backend answers faster. `certify` also judges its histories again
before it signs, so the fairer ratio is to the run alone.
"""

import json
import sys
import tempfile
from pathlib import Path

from peak_memory import measure


def main():
    with tempfile.TemporaryDirectory() as scratch:
        key, out = f"{scratch}/key", f"{scratch}/out"
        measure("keygen", key)
        certifying, _ = measure("certify", "--key", key, "--out", out, *(sys.argv[1:] or ["memory"]))
        verifying, megabytes = measure("verify", out, "--key", f"{key}.pub")
        stats = json.loads(Path(out, "report.json").read_text())["stats"]
        size = sum(path.stat().st_size for path in Path(out).iterdir())
    print(f"certify: {certifying:.1f} s, of which the run {stats['seconds']:.1f} s; {stats['operations']:,} calls")
    print(f"verify: {verifying:.1f} s, {megabytes:.0f} MB in its largest process, for a folder of {size / 1e6:.1f} MB")
    print(f"verify/certify: {verifying / certifying:.2f}   verify/run: {verifying / stats['seconds']:.2f}")


if __name__ == "__main__":
    main()
