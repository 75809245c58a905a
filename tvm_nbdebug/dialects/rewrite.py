"""Changes to a model, in the imported TVM's IR."""

from collections.abc import Iterable
from typing import Any

from tvm_nbdebug.dialects.replacement import Replacement


def replace_operator(module: Any, label: str, replacement: Replacement, at: Iterable[int] | None = None) -> Any:
    """A new module in which calls to an operator, such as "nn.conv2d", are replaced. The given one stays as it was.

    `at` numbers them from 0, producers first; without it all are replaced. `replacement` is given a call's operands.
    If it has a parameter `original`, that is a function which makes the same call on the operands that it is given,
    with any attributes changed by keyword.
    """
    import tvm

    if hasattr(tvm, "compile"):
        from tvm_nbdebug.dialects.relax import rewrite as relax

        return relax.replace_operator(module, label, replacement, at)
    from tvm_nbdebug.dialects.relay import rewrite as relay

    return relay.replace_operator(module, label, replacement, at)
