"""The script that calls `main` of one of our modules, in an interpreter that need not have statecert.

Our package's folder is often `site-packages`, whose other libraries the store must not see. So nothing is added to
`sys.path`: a finder offers just our package, and its entry points. That also serves a user's `from statecert import`.
"""

import importlib
import json
import os
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any


class _OurPackage:
    def __init__(self, folders: dict[str, str], installed_in: str) -> None:
        self._folders, self._installed_in = folders, installed_in

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        folder = self._folders.get(name)
        return spec_from_file_location(name, os.path.join(folder, "__init__.py")) if folder else None

    def find_distributions(self, context: Any) -> Iterable[Any]:
        from importlib.metadata import DistributionFinder, MetadataPathFinder

        if context.name not in (None, "statecert") or context.path is not sys.path:
            return ()
        ours = DistributionFinder.Context(name="statecert", path=[self._installed_in])
        return MetadataPathFinder.find_distributions(ours)


def _no_tests(*_: Any, **__: Any) -> Callable[[], None]:
    def test() -> None:
        pass

    return test


if __name__ == "__main__":
    sys.meta_path.insert(0, _OurPackage(**json.loads(sys.argv[1])))
    # A factory's module may be a test module, whose tests are no business of this process.
    vars(importlib.import_module("statecert")).update(conformance_tests=_no_tests, upgrade_test=_no_tests)
    importlib.import_module(sys.argv[2]).main(json.loads(sys.argv[3]))
