"""A suite for DiskCache's `Cache`, whose docs promise atomic calls from any thread or process."""

from diskcache import Cache

from statecert import Suite, bind, draw, expect, refused

cache = Suite(
    "diskcache",
    initial={},
    rules={
        "last-write": "A read must show the last value that was stored, unless it was removed since.",
        "add-once": "`add` must store its value exactly when the key is absent.",
        "pop-once": "`pop` must give a stored value to one caller, and remove it.",
        "counts": "`incr` must add to a stored number, and refuse an absent key.",
        "lists-all": "Iterating must give every key once.",
    },
    cost=4,
)
KEY, VALUE = draw.ids(), draw.one_of(draw.values(), draw.integers(most=1000))


@cache.write("last-write", key=KEY, value=VALUE)
def set(state, key, value):
    return state | {key: value}, True


@cache.write("add-once", key=KEY, value=VALUE)
def add(state, key, value):
    return {key: value} | state, key not in state


@cache.write("pop-once", key=KEY)
def pop(state, key):
    return {other: value for other, value in state.items() if other != key}, state.get(key)


@cache.write("counts", key=KEY, delta=draw.integers(1, 9))
def incr(state, key, delta):
    if key not in state:
        return state, refused("absent")
    if type(state[key]) is not int:
        return expect.never_sent
    return state | {key: state[key] + delta}, state[key] + delta


@cache.read("last-write", key=KEY)
def get(state, key):
    return state.get(key)


@cache.read("lists-all")
def keys(state):
    return expect.any_order(state)


backend = bind(
    cache,
    open=lambda folder: Cache(folder),
    refusals={KeyError: "absent"},
    capabilities=["concurrent", "durable", "shared"],
    incr=lambda store, key, delta: store.incr(key, delta, default=None),
    keys=lambda store: list(store),
)
