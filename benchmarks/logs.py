"""Reading a log takes time in proportion to its size, whatever its lines are like."""

import io
import time

from tvm_nbdebug.trace.files import read_file

MB = 1 << 20

_PROGRESS = "2024-05-06 07:08:09,123 INFO [Task {n}/12] Current/Best: 11.02/ 48.77 GFLOPS | Progress: ({n}/400)\n"
_FAILURE = """Traceback (most recent call last):
  File "tune.py", line 31, in <module>
    lib = relay.build(mod, target)
  File "/src/tvm/python/tvm/relay/build_module.py", line 364, in build
    graph_json, runtime_mod, params = bld_mod.build(
tvm._ffi.base.TVMError: Traceback (most recent call last):
  2: TVMFuncCall
  1: tvm::relay::backend::RelayBuildModule::BuildRelay(tvm::IRModule, tvm::runtime::String const&)
  0: tvm::codegen::Build(tvm::IRModule, tvm::Target)
  File "/src/tvm/src/target/codegen.cc", line 58
TVMError: Check failed: (bf != nullptr) is false: target.build.cuda is not enabled
"""


def measure() -> list[tuple[str, float, float]]:
    """(what, ratio, upper target) for each comparison."""
    small, medium, large = (_seconds(_ordinary_log(size * MB)) for size in (5, 10, 50))
    templates = _seconds(_template_line(10 * MB))
    return [
        ("A 50 MB log, against a 5 MB one", large / small, 12.0),
        ("One 10 MB line of C++ templates, against 10 MB of ordinary log", templates / medium, 1.0),
    ]


def _ordinary_log(size: int) -> bytes:
    """A tuning run in which a build fails after every hundred lines of progress."""
    stretch = "".join(_PROGRESS.format(n=n) for n in range(100)) + _FAILURE
    return (stretch * (size // len(stretch))).encode()


def _template_line(size: int) -> bytes:
    depth = size // len("tvm::runtime::Array<>")
    name = "tvm::runtime::Array<" * depth + ">" * depth
    return _FAILURE.replace("tvm::Target", name).encode()


def _seconds(log: bytes) -> float:
    start = time.process_time()
    (report,) = read_file(io.BytesIO(log), "benchmark.log")
    assert len(report.frames) == 5
    return time.process_time() - start
