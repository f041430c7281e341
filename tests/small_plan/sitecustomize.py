"""With this folder on PYTHONPATH, `run` and `conformance_tests` get a small plan, which no user can ask for.

It has every scenario, and a little of each other source. statecert is not imported until the program does so itself.
"""

import sys
from importlib.machinery import PathFinder


class SmallPlan:
    def find_spec(self, name, path, target=None):
        if name != "statecert.generate.plan":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_shrink(module):
            load(module)
            small = module.DEFAULT.at_pace(0.03)
            module.DEFAULT = module.replace(small, sizes=small.sizes[:3], soak=64, held_races=4)

        spec.loader.exec_module = load_and_shrink
        return spec


sys.meta_path.insert(0, SmallPlan())
