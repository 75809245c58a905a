"""Values as Python source."""

import math

from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.trial import InapplicableError


class UnwritableError(InapplicableError):
    """A value has no spelling in Python."""


def literal(value: object) -> str:
    """Python for plain data. Text from a model or an error goes into code only through this, so that it stays text."""
    if isinstance(value, str):
        text = repr(str(value))
        return text if '"' in value else f'"{text[1:-1]}"'
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, tuple):
        return shape_text(map(literal, value))
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
    if value is None or type(value) in (bool, int):
        return repr(value)
    raise UnwritableError(type(value).__name__)
