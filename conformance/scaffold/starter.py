"""The files of a starter: for any suite with its calls unwritten, or for the registry with a sample backend."""

from importlib.resources import files
from pathlib import PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import Struct

from statecert.frameworks.interfaces import interface_for
from statecert.scaffold.go import Go
from statecert.scaffold.outline import outline_of
from statecert.scaffold.python import Python
from statecert.scaffold.rust import Rust
from statecert.scaffold.spelling import Speller
from statecert.scaffold.text import comment
from statecert.scaffold.typescript import TypeScript
from statecert.suite.catalogue import find_suite
from statecert.suite.suite import Suite


class Language(Struct, frozen=True):
    """Templates are named by their paths in `starters/`. A `.tmpl` is copied, and a `.j2` is filled in."""

    speller: type[Speller]
    build: list[str]
    adapter_command: str
    common: str
    sample: str
    unwritten: str


_TYPED_WIRE = "typescript/wire.d.mts.tmpl"
LANGUAGES = {
    "python": Language(
        Python,
        build=[],
        adapter_command="python3 adapter.py",
        common="python/wire.py.tmpl",
        sample="python/adapter.py.tmpl",
        unwritten="python/adapter.py.j2 python/calls.py.j2",
    ),
    "node": Language(
        TypeScript,
        build=[],
        adapter_command="node adapter.mjs",
        common="node/wire.mjs.tmpl",
        sample="node/adapter.mjs.tmpl",
        unwritten=f"node/adapter.mjs.j2 typescript/calls.d.mts.j2 {_TYPED_WIRE}",
    ),
    "typescript": Language(
        TypeScript,
        build=["npm install", "npm run build"],
        adapter_command="node dist/adapter.js",
        common=f"node/wire.mjs.tmpl {_TYPED_WIRE} typescript/calls.d.mts.j2 typescript/package.json.tmpl"
        " typescript/tsconfig.json.tmpl",
        sample="typescript/adapter.ts.tmpl",
        unwritten="typescript/adapter.ts.j2",
    ),
    "go": Language(
        Go,
        build=["go build -o adapter ."],
        adapter_command="./adapter",
        common="go/go.mod.tmpl go/wire.go.tmpl",
        sample="go/adapter.go.tmpl",
        unwritten="go/adapter.go.j2 go/calls.go.j2",
    ),
    "rust": Language(
        Rust,
        build=["cargo build --target-dir target"],
        adapter_command="target/debug/adapter",
        common="rust/Cargo.toml.j2 rust/src/wire.rs.tmpl",
        sample="rust/src/main.rs.tmpl",
        unwritten="rust/src/main.rs.j2 rust/src/calls.rs.j2",
    ),
}


def starter_files(language: str, suite: Suite | None, commands: list[str]) -> dict[PurePosixPath, bytes]:
    """Returns a starter's files by their paths. `commands` are those that build and test it."""
    chosen = LANGUAGES[language]
    outline = outline_of(suite or find_suite("registry"), chosen.speller.wire_calls)
    speller = chosen.speller(outline.type_names)
    for shape in (outline.config, *(shape for one in outline.methods for shape in (one.params, one.result))):
        speller.type(shape)
    names = speller.method_names(outline.name, [method.name for method in outline.methods])
    environment = Environment(
        loader=PackageLoader("statecert", "starters"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = comment
    environment.globals |= {
        "language": language,
        "commands": commands,
        "suite": outline,
        "methods": dict(zip(names, outline.methods, strict=True)),
        "declarations": list(speller.declarations.values()),
        "framework": interface_for(outline.name),
        "is_sample": suite is None,
    }

    def content(template: str) -> bytes:
        if template.endswith(".j2"):
            return environment.get_template(template).render().encode()
        return (files("statecert") / "starters" / template).read_bytes()

    templates = f"any/README.md.j2 {chosen.common} {chosen.unwritten if suite else chosen.sample}".split()
    return dict(sorted((PurePosixPath(one.partition("/")[2]).with_suffix(""), content(one)) for one in templates))
