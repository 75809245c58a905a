"""Remembers where the user's code made each operator call, without keeping dead models alive."""

import math
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import user_site
from tvm_nbdebug.probe.watcher import this_thread

_CONSTANTS = ("Constant", "GenericConst")
#: Dead calls are looked for each time that about this much has been added in constants.
_PRUNE_BYTES = 16_000_000


class Constructors:
    """Stands in for a module of C++ constructors."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._module, name)
        # An `__init__` does not call its constructor: it hands it to the FFI, which needs the real one.
        is_called = callable(found) and sys._getframe(1).f_code.co_name != "__init__"
        return partial(construct, found) if is_called else found


def construct(constructor: Callable[..., Any], *args: Any) -> Any:
    made = constructor(*args)
    if (watchers := this_thread.watchers) and not (watcher := watchers[-1]).is_compiling and (site := user_site()):
        if watcher.constant_bytes > max(_PRUNE_BYTES, len(watcher.recording.made) * 10_000):
            watcher.constant_bytes = 0
            _prune(watcher.recording.made)
        watcher.recording.made.append((made, site))
        ledger.made = watcher.recording.made
        watcher.constant_bytes += sum(_size(arg) for arg in args if type(arg).__name__ in _CONSTANTS)
    return made


def _size(constant: Any) -> int:
    return 4 * math.prod(getattr(constant.data if hasattr(constant, "data") else constant.value, "shape", ()))


def _prune(made: list[tuple[Any, Any]]) -> None:
    """The latest first, since dropping a call frees its operands.

    Relax's builder copies a call, so one whose constant is in use elsewhere may still stand for a live operator.
    """
    tvm = sys.modules["tvm"]
    if not (uses := tvm.get_global_func("testing.object_use_count", allow_missing=True)):
        return

    def holders(entry: tuple[Any, ...]) -> tuple[int, int]:
        return sys.getrefcount(entry[0]), uses(entry[0])

    def shares_a_constant(call: Any) -> bool:
        operands = getattr(call, "args", ())
        return any(type(arg).__name__ in _CONSTANTS and _size(arg) > 4 and uses(arg) > alone[1] + 1 for arg in operands)

    alone = holders((tvm.ir.GlobalVar("unused"),))
    kept = []
    while made:
        if holders(entry := made.pop()) != alone or shares_a_constant(entry[0]):
            kept.append(entry)
    made += reversed(kept)
