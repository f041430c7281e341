"""A suite whose names and texts would break careless code generation. It keeps the last value that it was given."""

from statecert import Suite, draw

TEXT = 'a */ "b" """ `c` ${d} {{ e }} \\u000a \\\n\u2028\u202e\x1b[2J é \U0001f326 '
DIRECTIVES = "@ts-expect-error +build type: int @param {x} " * 9

suite = Suite("odd-names", initial=None, rules={"last-write": TEXT + DIRECTIVES}, cost=50)
WORD = draw.texts()
RESERVED = ["type", "func", "self", "Self", "str", "list", "match", "default", "constructor", "aB", "a_b", "_", "1st"]
TAGGED = draw.one_of(
    draw.records(kind=draw.choice("Self", TEXT), size=draw.integers()),
    draw.records(kind=draw.choice("", "self"), words=draw.lists(WORD, most=2)),
)
VALUE = draw.records(
    **dict.fromkeys(RESERVED, WORD),
    keywords=draw.records(**dict.fromkeys(["class", "None", "__x"], WORD)),
    texts=draw.records(**dict.fromkeys([TEXT, "", "-", "a,b"], WORD)),
    choice=draw.maybe(draw.choice(TEXT, "", "a-b", "a_b", "1")),
    mixed=draw.one_of(WORD, draw.choice(1.5, True), draw.lists(TAGGED, most=1)),
    tagged=TAGGED,
    by_id=draw.maps(draw.ids(), draw.maybe(draw.lists(draw.values(), most=2))),
    empty=draw.records(),
    nothing=draw.choice(None),
)


@suite.write("last-write", value=VALUE, keep=draw.integers(most=2**64 - 1), discard=WORD)
def type(state, value):
    return value, None


@suite.read("last-write")
def handle(state):
    return state


handle.__doc__ = TEXT

for name in ("import", "self", "constructor", "seek", "read_byte", "clone", "get_1", "get1", "get__1"):

    def unwritten(state):
        return None

    unwritten.__name__ = name
    suite.read("last-write", optional=True)(unwritten)
