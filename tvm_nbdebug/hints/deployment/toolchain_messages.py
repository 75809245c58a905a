"""The external compilers and linkers that TVM runs."""

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import failing_frame, line_of
from tvm_nbdebug.hints.phrases import quoted

_DRIVERS = r"(?:contrib|support)/(?:cc|ndk|nvcc|xcode|emcc|rocm|clang|tar)\.py|/libgen\.py|:build_ninja$"
_INSTALL = (
    "What is missing is a tool that TVM runs, not your model or output file. Install it, and put it on the `PATH` of "
    "the process that runs TVM: a notebook kernel may not have your shell's."
)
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
    row(
        "gpu-architecture-unknown",
        "This CUDA toolkit does not know $1|the architecture|",
        "The toolkit is older than the GPU, or has dropped so old an architecture; TVM assumes an old one when it "
        "detects no GPU. Set the target's `arch` to one from `nvcc --list-gpu-code` that your GPU runs, or put another "
        "toolkit first on the `PATH`.",
        r"Unsupported gpu architecture '(\w+)'",
        r"invalid value for --gpu-architecture",
        r"Value '(\w+)' is not defined for option 'gpu-(?:architecture|name)'",
        fault="environment",
    ),
    row(
        "compiler-missing",
        "`TVM_NDK_CC` is not set",
        "Set it to the NDK's compiler for your API level, such as `aarch64-linux-android28-clang++`.",
        r"Require environment variable TVM_NDK_CC",
        fault="environment",
    ),
    row(
        "compiler-missing",
        "TVM cannot find the CUDA toolkit's $1|compiler|",
        f"{_INSTALL} That is the toolkit's `bin` folder; also set `CUDA_PATH`.",
        r"Cannot find (?:(?:cuda|CUDA) (?:include )?path|CUDA (headers))",
        r"(?:[Cc]an ?not find |No such file or directory: '(?:\S{1,300}/)?)(libdevice|nvcc)\b",
        fault="environment",
    ),
    row(
        "compiler-missing",
        "TVM cannot find $1",
        _INSTALL,
        r"[Cc]an ?not find (?:the LLVM |compiler ')?(clang|cl\.exe|ld\.lld|emcc)",
        r'unable to find utility "(metal\w*)"',
        fault="environment",
    ),
    row(
        "compiler-missing",
        "TVM cannot find $1|the external compiler|",
        _INSTALL,
        r"No such file or directory: '([^']{1,300})'",
        r"\[WinError 2\]|\[Errno 2\]",
        frame=_DRIVERS,
        when=lambda evidence: evidence.frame(r"subprocess\.py"),
        fault="environment",
    ),
    row(
        "not-linked",
        "This module has to be linked first",
        "A module writes only its own source or object formats, and one built for the `c` target cannot run as it is. "
        "Call `export_library(path)`, then `tvm.runtime.load_module(path)`.",
        r"Do not know how to save file|Module has no function '__tvm_main__'",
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
