"""What one frame is, judged by its own path and name."""

import re
from functools import lru_cache

from tvm_nbdebug.report import LAYER_TITLES, Frame
from tvm_nbdebug.trace import layer_tables
from tvm_nbdebug.trace.symbols import UNKNOWN

_TVM_FOLDERS = (
    "_ffi|ffi|_ctypes|arith|auto_scheduler|autotvm|backend|compiler|contrib|dlight|driver|exec|frontend|hybrid|ir|"
    "meta_schedule|micro|parser|relax|relay|rpc|runtime|s_tir|script|support|target|te|testing|tirx?|top|topi"
)
_TVM_MODULES = (
    "_*init_*|_?base|api|build_module|codegen|error|expr|graph|intrin|ir_builder|libinfo|module|ndarray|schedule|"
    "symbol|target|tensor|tensor_intrin|container|make|node|stmt|generic"
)
#: A checkout is often called "tvm" too, so a script at its top, or in its tests, is not the package.
_PACKAGE = re.compile(
    rf".*/(?:(?:python|(?:site|dist)-packages|[^/]*\.egg)/(?:tvm|nnvm|vta|tilelang)(?=/)"
    rf"|(?:tvm|nnvm)(?=/(?:(?:{_TVM_FOLDERS})/|(?:{_TVM_MODULES})\.py))"
    r"|tilelang(?=/(?:engine|jit|cache|language|contrib|autotuner|carver|transform|layout|tileop|utils)/))"
)
_SIBLING_PACKAGE = re.compile(r".*/(?:(topi)|tvm[_-](ffi))/(?!(?:tests|recipe|examples)/)")
_SOURCE_TREE = re.compile(r".*/(?:src|include/(?:tvm|nnvm)|include(?=/(?:dmlc|topi)/))(?=/)")
_TVM_SOURCE = re.compile(
    rf"tvm|tilelang|dmlc|/src/(?:{_TVM_FOLDERS}|codegen|pass|op|lang|schedule|arithmetic|node)/", re.IGNORECASE
)
#: Runtimes built on TVM's: MLC-LLM's engine, and the bindings for the web and Java.
_HOSTED_RUNTIME = re.compile(r"/mlc[^/]*/cpp/|/cpp/(?:serve|json_ffi|multi_gpu)/|/web/emcc/|/jvm/native/")
_LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python[\d.]*/|/[Ll]ib/|\.egg/|^/<frozen |^/<__array")
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w+)/")
#: These are often run from a checkout, whose own scripts and examples are the user's.
_BUILT_ON_TVM = re.compile(
    r"/(tilelang|mlc_llm|mlc_chat|bitblas|vllm|sglang)/(?!\1/|(?:3rdparty|examples|test\w*|benchmark\w*|python)/)\w+/"
)
#: Code that starts or wraps the program: the interpreter, test runners, IPython, decorators, and ourselves.
_SCAFFOLDING = re.compile(
    r"/(?:runpy|threading|contextlib|functools|decorator)\.py|<frozen |<decorator-gen|^/<ast>"
    r"|/(?:_pytest|pluggy|nose|unittest|IPython|ipykernel|tvm_nbdebug|importlib|multiprocessing|concurrent/futures|asyncio)/"
)
_SYSTEM_SOURCE = re.compile(r"/(?:Python|Objects|Modules|Include|Programs|sysdeps|csu|nptl|signal|c\+\+)/|/libffi")
_SYSTEM_NAME = re.compile(
    r"_|0x|\?|(?:clone3?|start_thread|start|raise|abort|gsignal|killpg|pthread_\w+)$|[a-z]+_[a-z_]+$"
)

_registered: layer_tables.Table = []


def register_layer(pattern: str, layer: str) -> None:
    """Give `layer` to frames whose "file:function", with forward slashes, holds the pattern. It overrides our rules."""
    if layer not in LAYER_TITLES:
        raise ValueError(f"{layer!r} is not a layer; choose from {', '.join(LAYER_TITLES)}")
    _registered.append((re.compile(pattern), layer))
    _place.cache_clear()


def place_of(frame: Frame) -> str:
    """A layer, `layer_tables.BRIDGE` or `layer_tables.HELPER`."""
    return "user" if frame.cell is not None else _place(frame.language, frame.file, frame.function)


def is_tvm_frame(frame: Frame) -> bool:
    """Whether the frame runs code of TVM, or of a fork that embeds it."""
    if frame.language == "python":
        return frame.cell is None and _inner_path(_slashed(frame.file), native=False) is not None
    named = re.search(r"tvm|nnvm|topi::|^TVM|^mlc::", f"{frame.function} {frame.library}")
    return bool(named) or _inner_path(_slashed(frame.file), native=True) is not None


@lru_cache(maxsize=4096)
def _place(language: str, file: str | None, function: str) -> str:
    path = _slashed(file)
    if registered := layer_tables.look_up(_registered, f"{path[1:]}:{function}"):
        return registered
    inner = _inner_path(path, native=language == "native")
    by_path = layer_tables.look_up(layer_tables.PATHS, f"{inner}:{function}") if inner else None
    if language == "native":
        return _native_place(path, function, by_path)
    if inner:
        return by_path or "other"
    if _SCAFFOLDING.search(path) or (not file and function != "<module>"):
        return layer_tables.HELPER
    return layer_tables.look_up(layer_tables.EMBEDDERS, path) or ("other" if _LIBRARY.search(path) else "user")


def _native_place(path: str, function: str, by_path: str | None) -> str:
    by_name = layer_tables.look_up(layer_tables.NAMES, function)
    if by_path:
        return by_name if by_name in (layer_tables.HELPER, "type-inference") else by_path
    if by_name:
        return by_name
    if function == "main":
        return "user"
    unnamed = function in ("", UNKNOWN, "operator()")
    return layer_tables.HELPER if unnamed or _SYSTEM_SOURCE.search(path) or _SYSTEM_NAME.match(function) else "other"


def _slashed(file: str | None) -> str:
    return "/" + (file or "")[-500:].replace("\\", "/").replace("/./", "/")


def _inner_path(path: str, *, native: bool) -> str | None:
    """The path below TVM's package or source folder; None for a file that is not TVM's."""
    if sibling := _SIBLING_PACKAGE.match(path):
        return f"/{sibling[1] or sibling[2]}/{path[sibling.end() :]}"
    if native and _HOSTED_RUNTIME.search(path):
        return "/runtime/"
    root = _SOURCE_TREE.match(path) if native and _TVM_SOURCE.search(path) else None
    root = root or _PACKAGE.match(path)
    return path[root.end() :] if root else None


def calling_packages(frames: list[Frame]) -> list[str]:
    """The packages through which the user's code, if it is in sight, reached TVM. The outermost is first."""
    packages: list[str] = []
    for frame in frames:
        path = _slashed(frame.file)
        found = _BUILT_ON_TVM.search(path) or _INSTALLED.search(path)
        if frame.layer == "user" and not found:
            packages = []
        elif is_tvm_frame(frame) and not _BUILT_ON_TVM.search(path):
            break
        elif found and frame.language == "python" and not _SCAFFOLDING.search(path):
            packages.append(found[1])
    return list(dict.fromkeys(packages))


def function_name(name: str) -> str:
    """IPython 7.34, which Colab has, calls a cell's top level "<cell line: 3>"."""
    return "<module>" if name.startswith("<cell line") else name
