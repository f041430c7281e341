"""Records what a store is sent, to compare a suite's direct calls with those of the framework's runtime."""

import dataclasses
import functools
import inspect
import re
from collections import deque
from contextlib import ExitStack, contextmanager
from unittest import mock

from statecert.drive.executor import run_trace
from statecert.generate.explorer import explore
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from tests.frameworks.programs import context_on, run_programs


class Sent:
    """The shapes of some calls, such as `add_items(items)[]<message>.content: str`, and their greatest lengths."""

    def __init__(self, free_keys):
        self.shapes, self.lengths = set(), {}
        self._free_keys = [re.compile(pattern) for pattern in free_keys]

    def note(self, method, arguments):
        self.shapes.add(method)
        for name, value in arguments.items():
            self._walk(f"{method}({name})", "", value)

    def beyond(self, other):
        longer = (f"{what} of length {n}" for what, n in self.lengths.items() if n > other.lengths.get(what, 0))
        return sorted({*(self.shapes - other.shapes), *longer})

    def _walk(self, argument, path, value):
        kind = type(value).__name__
        self.shapes.add(f"{argument}{path}: {kind}")
        if isinstance(value, str | bytes | list):
            what = f"{argument}: a {kind}"
            self.lengths[what] = max(self.lengths.get(what, 0), len(value))
        if any(pattern.search(argument + path) for pattern in self._free_keys):
            # Below here, only the types and the lengths count.
            path, parts = path.removesuffix(".*") + ".*", _parts_of(value)
            for _, part in parts:
                self._walk(argument, path, part)
        else:
            for step, part in _parts_of(value):
                self._walk(argument, path + step, part)


def _parts_of(value):
    """Of a model or a dataclass, only the fields that are set."""
    if isinstance(value, dict):
        tag = f"<{value['type']}>" if isinstance(value.get("type"), str) else ""
        return [(f"{tag}.{key}", item) for key, item in value.items()]
    if names := _field_names(value):
        fields = ((name, getattr(value, name)) for name in names)
        return [(f"<{type(value).__name__}>.{name}", item) for name, item in fields if item is not None]
    return [("[]", item) for item in value] if isinstance(value, list | tuple | set | deque) else []


def _field_names(value):
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(type(value), "model_fields", None) or getattr(type(value), "_fields", ())


@contextmanager
def recording(store_class, free_keys=()):
    """Records the calls of the class's public methods. `aput` counts as `put`."""
    sent = Sent(free_keys)

    def recorded(name, method):
        signature, plain_name = inspect.signature(method), name.removeprefix("a")

        @functools.wraps(method)
        def call(*args, **kwargs):
            _, *arguments = signature.bind(*args, **kwargs).arguments.items()
            sent.note(plain_name if hasattr(store_class, plain_name) else name, dict(arguments))
            return method(*args, **kwargs)

        @functools.wraps(method)
        async def awaited_call(*args, **kwargs):
            return await call(*args, **kwargs)

        return awaited_call if inspect.iscoroutinefunction(method) else call

    with ExitStack() as stack:
        for name in dir(store_class):
            method = inspect.getattr_static(store_class, name)
            if inspect.isfunction(method) and not name.startswith("_"):
                stack.enter_context(mock.patch.object(store_class, name, recorded(name, method)))
        yield sent


def sent_directly(factory, store_class, free_keys=(), walks=30):
    """What the core level's scenarios and sweeps send, and a few of its random traces."""
    with context_on(factory) as context, recording(store_class, free_keys) as sent:
        limits, generator = Limits(False, context.capabilities, SIZES, context.absent), context.suite.generator
        for trace in (*generator.scenarios(limits), *generator.sweeps(limits)):
            run_trace(context, trace)
        for number in range(walks):
            explore(context, limits, str(number), "plain", (), ())
    return sent


def unsent(factory, store_class, free_keys=()):
    """What the runtime sends in the suite's programs, and its direct calls do not.

    `free_keys` are patterns for the paths of values whose keys the application chooses, as in r"\\.channel_values".
    """
    with recording(store_class, free_keys) as by_the_runtime:
        for _ in run_programs(factory):
            pass
    return by_the_runtime.beyond(sent_directly(factory, store_class, free_keys))
