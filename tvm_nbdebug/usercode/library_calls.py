"""What a call into a library does besides giving a value. A library that is not listed may do anything."""

import ast
import builtins
import re
from collections.abc import Mapping
from enum import Enum
from types import ModuleType
from typing import Any

from tvm_nbdebug.usercode.names import called_name, look_up
from tvm_nbdebug.usercode.values import home_of


class Risk(Enum):
    """Why running code a second time may not be the same as having run it once."""

    DRAWS = "draws random numbers"
    LOADS = "reads a file that may have changed"
    SAVES = "writes a file"
    TUNES = "tunes"
    ACTS = "may act outside the program"
    HIDES = "runs code that may change any variable"


_KNOWN = re.compile(
    r"(tvm|tvm_ffi|numpy|ml_dtypes|scipy|onnx|onnxruntime|google|builtins|math|_?operator|itertools|_?functools|copy"
    r"|collections|contextlib|dataclasses|typing|json|re|textwrap|time|timeit|logging|warnings|pprint|posixpath|ntpath"
    r"|platform|tqdm|matplotlib|IPython\.(core\.)?display\w*|_?io|pickle|safetensors|PIL|torch\.(export|jit|fx|testing))\."
    r"|pathlib\..*\b(\w*Path|exists|is_\w+|read_\w+|with_\w+|resolve|stat|open)$|os\.(getenv|cpu_count|getcwd)$"
    r"|tvm_nbdebug\b.*\.(repair|replace_operator|fix_shapes)$"
    r"|torch\b.*\.(no_grad|zeros|ones|arange|tensor|from_numpy|load|numpy|detach|eval|state_dict|\w*parameters)$"
)
_RISKS = {
    Risk.HIDES: r"^builtins\.(exec|eval|globals)$",
    Risk.TUNES: r"\.tune\w*$",
    Risk.ACTS: r"^tvm\.(rpc|contrib\.download)\.|\.(unlink|rmdir|rmtree|system|commit_\w+)$|^builtins\.input$",
    Risk.SAVES: r"\.(save(?!_json|_param_dict$)\w*|dump|tofile|write\w*|export_\w*library\w*|mkdir|makedirs|upload)$",
    Risk.DRAWS: r"^torch\.rand\w*$|\.(tempdir|mkdtemp|TemporaryDirectory)$",
    Risk.LOADS: r"\.(load|loadtxt|fromfile|load_module|load_file|read_bytes|read_text)$",
}
_DRAWS = re.compile(r"rand\w*|normal|standard_\w+|uniform|integers|choice|permutation|shuffle|gauss|sample")
_MUTATORS = re.compile(r"pop\w*|setdefault|update\w*|add_func|copyfrom|load_\w+|read\w*|emit\w*|match_cast")
_TAKES = re.compile(r"pop\w*|next\w*|get_nowait|fetch(one|many|all)|recv\w*")
_STATEFUL = re.compile(r"Schedule|Stage|Builder|ConfigSpace|ConfigEntity")
_CHANGES_ARGUMENT = ("setattr", "delattr", "next", "shuffle", "put", "fill_diagonal", "copyto")
_LOOKS_ONLY = re.compile(r"show|print\w*|script|astext|assert\w*")


class LibraryCall:
    """`path` is such as "numpy.random.randn". It starts with "." for a method of an object that is not known."""

    def __init__(self, node: ast.Call, namespace: Mapping[str, Any]) -> None:
        self.node, self.name = node, called_name(node)
        self.receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        self.owner, self.function = look_up(self.receiver, namespace), look_up(node.func, namespace)
        self._root = look_up(_root(node.func), namespace)
        if self.function is None and isinstance(node.func, ast.Name):
            self.function = getattr(builtins, self.name, None)
        name = self.name if self.receiver else getattr(self.function, "__name__", self.name)
        self.path = f"{self._home()}.{name}"

    def _home(self) -> str:
        if self.function is None:
            return self._root.__name__ if isinstance(self._root, ModuleType) and self.owner is not None else ""
        owner = self.owner if self.receiver else getattr(self.function, "__self__", None)
        return home_of(self.function if owner is None else owner)

    @property
    def is_known(self) -> bool:
        return self.path.startswith(".") or bool(_KNOWN.match(self.path)) or self.is_random

    @property
    def is_random(self) -> bool:
        return self.path.startswith(("numpy.random.", "random."))

    @property
    def draws(self) -> bool:
        makes_generator = self.name[:1].isupper() or self.name in ("default_rng", "seed")
        return (self.is_random and not makes_generator) or (self.path[0] == "." and bool(_DRAWS.fullmatch(self.name)))

    @property
    def uses_shared_generator(self) -> bool:
        """`np.random.randn(...)`, as opposed to `rng.normal(...)`."""
        return self.is_random and (self.receiver is None or isinstance(self.owner, ModuleType))

    @property
    def takes(self) -> bool:
        """Whether it takes an item out of its receiver."""
        return bool(_TAKES.fullmatch(self.name)) or (self.name == "get" and type(self.owner).__name__.endswith("Queue"))

    @property
    def risk(self) -> Risk | None:
        given = [*self.node.args, *(keyword.value for keyword in self.node.keywords)]
        if self.name in ("run_line_magic", "run_cell_magic") and given:
            return Risk.HIDES if look_up(given[0], {}) in ("run", "timeit", "prun", "store") else Risk.ACTS
        if self.name == "open":
            modes = [look_up(part, {}) for part in given]
            mode = "".join(text for text in modes if isinstance(text, str) and re.fullmatch(r"[rwxabt+]{1,3}", text))
            return Risk.ACTS if set(mode) & set("ax+") else Risk.SAVES if "w" in mode else Risk.LOADS
        if self.is_random and not self.draws:
            return None if given and ast.unparse(given[0]) != "None" else Risk.DRAWS
        listed = (risk for risk, pattern in _RISKS.items() if re.search(pattern, self.path))
        return next(listed, None if self.is_known or self.name == "get_ipython" else Risk.ACTS)

    @property
    def overwritten(self) -> list[ast.expr | None]:
        """The arrays that it computes in place, as `np.divide(x, 255, out=x)` and `x.div_(255)` do."""
        outs = [keyword.value for keyword in self.node.keywords if keyword.arg == "out"]
        return [*outs, *[self.receiver] * bool(re.fullmatch(r"\w*[^_]_", self.name))]

    def changed(self, is_statement: bool) -> list[ast.expr | None]:
        """What it may change in place. A call whose value is dropped was made for that."""
        arguments, keywords = self.node.args, self.node.keywords
        if not self.is_known:
            return [self.receiver, *arguments, *(keyword.value for keyword in keywords)]
        changed = self.overwritten
        changed += arguments[:1] if self.name in _CHANGES_ARGUMENT else []
        if self.receiver is None or not self.name:  # a compiled kernel writes to its last argument
            is_kernel = self.function is None or ".runtime." in self.path or "ffi" in self.path
            return changed + (arguments[-1:] if is_statement and is_kernel else [])
        is_stateful = _STATEFUL.search(type(self._root).__name__) or _MUTATORS.fullmatch(self.name) or self.draws
        if (is_statement or is_stateful) and not _LOOKS_ONLY.fullmatch(self.name):
            changed.append(self.receiver)
        return changed


def is_foreign(value: Any) -> bool:
    """Whether it is an object of a library that is not listed, whose methods may do anything."""
    return not isinstance(value, ModuleType) and not _KNOWN.match(f"{home_of(value)}.") and not callable(value)


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node
