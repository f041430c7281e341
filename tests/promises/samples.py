"""The samples that releases wrote. Never edit one to make a test pass.

The tests of this folder use them through the command line and the public API alone, as a user would.
"""

from tests.support import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "formats" / "1"
FORMAT_2 = FORMAT_1.with_name("2")
SUITES = ("permissions", "registry", "fork", "replay")
