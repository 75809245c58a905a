"""The external compilers and linkers that TVM runs."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.clues import failing_frame, line_of
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

_DRIVERS = r"(?:contrib|support)/(?:cc|ndk|nvcc|xcode|emcc|rocm|clang|tar)\.py|/libgen\.py|:build_ninja$"
#: ELF's `e_machine` numbers, with the usual Debian cross compiler.
_MACHINES = {
    "3": ("32-bit x86", "i686-linux-gnu-g++"),
    "40": ("32-bit Arm", "arm-linux-gnueabihf-g++"),
    "62": ("x86-64", "x86_64-linux-gnu-g++"),
    "183": ("AArch64", "aarch64-linux-gnu-g++"),
    "243": ("RISC-V", "riscv64-linux-gnu-g++"),
}


table(
    "export-toolchain",
    Row(
        "gpu-architecture-unknown",
        (
            r"Unsupported gpu architecture '(\w+)'",
            r"invalid value for --gpu-architecture",
            r"Value '(\w+)' is not defined for option 'gpu-(?:architecture|name)'",
        ),
        "This CUDA toolkit does not know $1|the architecture|",
        "The toolkit is older than the GPU, or has dropped so old an architecture; TVM assumes an old one when it "
        "detects no GPU. Set the target's `arch` to one from `nvcc --list-gpu-code` that your GPU runs, or put another "
        "toolkit first on the `PATH`.",
        fault="environment",
    ),
    Row(
        "not-linked",
        r"Do not know how to save file|Module has no function '__tvm_main__'",
        "This module has to be linked first",
        "A module writes only its own source or object formats, and one built for the `c` target cannot run as it is. "
        "Call `export_library(path)`, then `tvm.runtime.load_module(path)`.",
        confidence="medium",
    ),
)


@text_rule(
    "wrong-linker",
    "export-toolchain",
    r"Relocations in generic ELF \(EM: (\d+)\)",
    r"[Ff]ile in wrong format|\.o is incompatible with|\.o: file not recognized|unknown architecture of input",
)
def wrong_linker(_: Evidence, match: Match) -> Advice | None:
    """`export_library` linked code for one architecture with the compiler of another."""
    machine, compiler = _MACHINES.get(match[1] if match.lastindex else "", ("another architecture", "TRIPLE-g++"))
    return Advice(
        f"The code is for {machine}, but the linker is not",
        f'Name the cross compiler for the target\'s `mtriple`: `export_library(path, cc="{compiler}")`, or '
        "`fcompile=ndk.create_shared` for Android. Or export to a `.tar`, which the device links when it loads it.",
    )


@rule("compiler-missing", "export-toolchain")
def compiler_missing(evidence: Evidence) -> Advice | None:
    """An external compiler that TVM needs is not installed, or not on the `PATH`."""
    if evidence.search(r"Require environment variable TVM_NDK_CC"):
        remedy = "Set it to the NDK's compiler for your API level, such as `aarch64-linux-android28-clang++`."
        return Advice("`TVM_NDK_CC` is not set", remedy, fault="environment")
    absent = evidence.search(r"No such file or directory: '([^']{1,300})'", r"\[WinError 2\]|\[Errno 2\]")
    started = evidence.frame(_DRIVERS) and evidence.frame(r"subprocess\.py")
    match = need(
        (absent if started else None)
        or evidence.search(
            r"Cannot find (cuda) (?:include )?path",
            r"Cannot find (libdevice)",
            r"[Cc]an ?not find (?:the LLVM )?(clang|cl\.exe|ld\.lld|nvcc|emcc)",
            r"Cannot find compiler '(cl\.exe)' in PATH",
            r'unable to find utility "(metal\w*)"',
        )
    )
    tool = match[1] if match.lastindex else ""
    cuda = " For CUDA, that is the toolkit's `bin` folder; also set `CUDA_PATH`." * bool(
        re.search("nvcc|cuda|libd", tool)
    )
    return Advice(
        f"TVM cannot find {code(tool) if tool else 'the external compiler'}",
        "What is missing is a tool that TVM runs, not your model or output file. Install it, and put it on the `PATH` "
        f"of the process that runs TVM: a notebook kernel may not have your shell's.{cuda}",
        fault="environment",
    )


@rule("compiler-failed", "export-toolchain", last_resort=True)
def compiler_failed(evidence: Evidence) -> Advice | None:
    """An external compiler or linker failed. The hint lifts the tool's own first error out of its output."""
    ran = evidence.search(r"Compilation error|NVRTC_ERROR_COMPILATION|Linking error|nvcc fatal|== NVRTC_SUCCESS")
    need(ran or failing_frame(evidence, _DRIVERS))
    error = evidence.search(
        r"undefined reference to|cannot find -l|cannot open output|nvcc fatal|ptxas (?:error|fatal)",
        r"(?<!Compilation)(?<!Linking) error(?: \w+)?: ",
    )
    said = f"Its first error: {quoted(line_of(error))}" if error else "Its own error is at the end of the message."
    return Advice(
        "The external compiler or linker failed",
        f"TVM generated the code and handed it to a system tool, which refused it. {said} Check that tool's version "
        "and the paths, headers, libraries and options that it was given.",
        fault="environment",
        confidence="high" if error else "medium",
    )
