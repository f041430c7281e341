"""Value classes and JSON, for every module that may run in a store's own process.

They are msgspec's. With `--python`, that process may have no msgspec, and then gets slower ones that behave alike.
"""

from typing import TYPE_CHECKING

try:
    from msgspec import Meta, Struct, convert, field
    from msgspec.json import Decoder, Encoder
    from msgspec.structs import asdict, replace
except ImportError:
    if not TYPE_CHECKING:
        from statecert.plain_structs import Decoder, Encoder, Meta, Struct, asdict, convert, field, replace

__all__ = ["Decoder", "Encoder", "Meta", "Struct", "asdict", "convert", "field", "replace"]
