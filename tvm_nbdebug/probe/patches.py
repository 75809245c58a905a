"""Changes to other people's objects that can all be undone."""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

Hook = Callable[[Any], None]


class Patches:
    """Every watched cell makes about a hundred, so this is a plain list and not an ExitStack."""

    def __init__(self) -> None:
        self._undo: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._awaited: defaultdict[str, list[Hook]] = defaultdict(list)

    def callback(self, undo: Callable[..., object], *args: Any) -> None:
        self._undo.append((undo, args))

    def close(self, but: Container[object] = ()) -> None:
        """Undo every change, the last one first. One that fails does not keep the others in place."""
        while self._undo:
            undo, args = self._undo.pop()
            try:
                if undo not in but:
                    undo(*args)
            except Exception:
                logging.getLogger(__name__).debug("cannot undo a patch", exc_info=True)

    def set(self, owner: object, name: str, value: object) -> None:
        """Replace an attribute that exists. If the user replaces it in turn, theirs stays."""
        self._undo.append((_put_back, (owner, name, value, getattr(owner, name))))
        setattr(owner, name, value)

    def wrap(self, function: Any, wrapper: Callable[..., Any]) -> None:
        """Send calls to `wrapper(original, *args, **kwargs)`.

        The function is changed in place, so that names imported earlier see the wrapper and names imported meanwhile
        do not keep it.
        """
        original = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
        original.__kwdefaults__ = function.__kwdefaults__
        self._undo.append((_unwrap, (function, original)))
        function.__code__, function.__kwdefaults__ = _trampoline.__code__, {"_wrapper": partial(wrapper, original)}
        function.__wrapped__ = original  # for `inspect.signature`

    def after_import(self, name: str, hook: Hook) -> None:
        """Call `hook(module)` now, or as soon as the module has been imported. A hook that fails is skipped."""
        if name in sys.modules:
            _attempt(hook, sys.modules[name])
            return
        if not self._awaited:
            finder = _ImportWatcher(self._awaited)
            sys.meta_path.insert(0, finder)
            self.callback(sys.meta_path.remove, finder)
            self.callback(self._awaited.clear)
        self._awaited[name].append(hook)


def _trampoline(*args: Any, _wrapper: Any = None, **kwargs: Any) -> Any:
    return _wrapper(*args, **kwargs)


def _put_back(owner: object, name: str, ours: object, original: object) -> None:
    if getattr(owner, name, None) is ours:
        setattr(owner, name, original)


def _unwrap(function: Any, original: Any) -> None:
    function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
    vars(function).pop("__wrapped__", None)


def _attempt(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception:
        logging.getLogger(__name__).debug("cannot watch %s in this TVM", module.__name__, exc_info=True)


class _ImportWatcher:
    def __init__(self, awaited: dict[str, list[Hook]]) -> None:
        self._awaited = awaited

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._awaited:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later_finders)), None)
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = partial(self._execute, spec.loader)
        return spec

    def _execute(self, loader: Any, module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        hooks = self._awaited.get(module.__name__, [])
        while hooks:
            _attempt(hooks.pop(0), module)
