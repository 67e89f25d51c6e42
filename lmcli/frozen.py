"""The base of the package's immutable values."""

from typing import dataclass_transform

from msgspec import Struct, field


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen(Struct, frozen=True, dict=True):
    """Like a frozen dataclass, and it too may have cached properties.

    A dataclass compiles its methods at import, and the hundred that a fit loads would be a fifth of its start-up."""
