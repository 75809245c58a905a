"""Shared libraries and model files that cannot be found or loaded."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table, unless
from tvm_nbdebug.hints.clues import error_type, outside_user_code
from tvm_nbdebug.hints.phrases import code, listed

table(
    "library-load",
    row(
        "missing-dependency",
        "The system cannot find $1|a DLL that the library needs|",
        "The file, or a library that it needs, is not on the loader's path: `ldd`, `otool -L` or `dumpbin /dependents` "
        "lists what it needs. Install that version, or add its folder to `LD_LIBRARY_PATH` (`DYLD_LIBRARY_PATH` on "
        "macOS, `os.add_dll_directory` on Windows) before TVM is imported.",
        r"(?<![^\s:])([^\s:]{1,300}): cannot open shared object file",
        r"Library not loaded: '?([^\s']+)",
        r"Could not find module '([^']{1,300})'",
        r'dlopen failed: library "([^"]{1,300})" not found',
        r"Cannot open (libOpenCL)",
        r"\[(?:Win)?Error 126\]|DLL load failed",
        fault="environment",
    ),
    row(
        "stopgaps-not-enabled",
        "This model runs some nodes outside TVM",
        "It was repaired with `outside=`. Call `tvm_nbdebug.enable_stopgaps()` in this process before you load it.",
        r"stopgap\.call_tvm_nbdebug\.enable_stopgaps_first",
    ),
    row(
        "wrong-binary",
        "The library is not for this machine",
        "The loader said: $said Run `file` on it: it was compiled for another architecture, is damaged, or was not "
        "written by `export_library`. Compile with this machine's `mtriple`, or run it on the device that it was built "
        "for, over RPC.",
        r"invalid ELF header|wrong ELF class: \w+|file too short|only ET_DYN and ET_EXEC can be loaded",
        r"incompatible architecture|not a (?:valid )?mach-o file|not a valid Win32 application|has bad ELF magic",
        r"unexpected e_machine: \d+|is \d\d-bit instead of \d\d-bit",
    ),
    row(
        "file-not-found",
        "The RPC server has no $1",
        "`remote.load_module` reads from the server's own temporary folder, which is new for each session. Call "
        "`remote.upload(path)` in the same session first, then load the bare file name.",
        r"(?:cannot find file|fs\.fail\(\).{0,20}?Cannot open(?: file)?) (?:\S*/)?(\S+)",
        when=lambda evidence: evidence.frame(r"rpc/(?:server|client)") or evidence.search(r"RPC call"),
    ),
    row(
        "file-not-found",
        "There is no file at $1",
        "A relative path starts from the process's working directory, `os.getcwd()`. Write the file with "
        "`export_library` first, and load that same path.",
        r"(?:cannot find file|fs\.fail\(\).{0,20}?Cannot open(?: file)?) (\S+)",
    ),
    row(
        "not-a-module-file",
        "These bytes are not TVM parameters",
        "`load_params` takes the whole output of `save_param_dict`, written and read in binary mode. The file is cut "
        "short, was opened as text, or is in another format such as NumPy's or a framework's.",
        r"Invalid (?:parameters|DLTensor) file format",
    ),
    row(
        "not-a-module-file",
        "This runtime has no loader for `.$w1` files",
        "`load_module` picks a loader by the file's extension, and reads the `.so`, `.dylib`, `.dll` or `.tar` that "
        "`export_library` wrote. A framework's model must be imported and compiled first.",
        r"(?:loadfile_|load_from_file\.)(\w{0,20})\)",
        when=unless("loader-not-built"),
    ),
    row(
        "shard-damaged",
        "$1|A weight shard| is incomplete",
        "Download the weights again. A shard of about 130 bytes is a Git LFS pointer: run `git lfs install` and "
        "`git lfs pull` in the model's folder.",
        r"(?s)loading parameters from ([^\s:]{1,300}).{0,2000}?corrupted parameter shard",
        r"corrupted parameter shard",
        fault="environment",
    ),
    row(
        "package-missing",
        "Python cannot find TVM",
        "It is not installed in the environment that runs this code, which for a notebook is its kernel's: see "
        "`sys.executable`. Install it there, or for a source build put its `python` folder on `PYTHONPATH`.",
        r"(?m)No module named '?tvm'?$",
        fault="environment",
    ),
    row(
        "package-missing",
        "This part of TVM needs the package $1",
        "TVM does not install the frameworks that it imports from, nor the packages behind RPC and tuning. Install it "
        "in the environment that runs TVM.",
        r"No module named '(?!xgboost|tvm|topi|nnvm|vta)(\w+)'",
        frame=r"/tvm/\w+/",
        when=outside_user_code,
        fault="environment",
    ),
)


@rule("libtvm-not-found", "library-load")
def libtvm_not_found(evidence: Evidence) -> Advice | None:
    """TVM's Python package cannot find its own shared library."""
    need(evidence.search(r"Cannot find (?:the files|libraries|libtvm|library:? \S*tvm)|List of candidates:"))
    paths = re.findall(r"(?m)^ *(\S{1,300})[/\\][\w-]+\.(?:so|dylib|dll) *$", evidence.text)
    searched = f" It looked in {listed(paths)}." if paths else ""
    return Advice(
        "TVM's shared library is not built, or not where Python looks",
        f"The Python package is only a front for that library.{searched} Finish the CMake build, and set "
        "`TVM_LIBRARY_PATH` to the folder that holds the result.",
        fault="environment",
    )


@rule("undefined-symbol", "library-load")
def undefined_symbol(evidence: Evidence) -> Advice | None:
    """A shared library was built against another version of a dependency than the one found when it is loaded."""
    if match := evidence.search(r"version [`']((?:GLIBCXX|CXXABI|GLIBC)_[\d.]+)' not found"):
        return Advice(
            f"The system's C or C++ library is too old: it lacks {code(match[1])}",
            "The library was built with a newer toolchain than the one loaded here. In conda, which brings its own "
            "`libstdc++`, update `libstdcxx-ng`; otherwise build TVM on this system.",
            fault="environment",
        )
    match = need(evidence.search(r"(?:undefined symbol:|Symbol not found:|cannot locate symbol) \"?(\w+)"))
    need(not evidence.advice("tvm-symbol") and not evidence.search(r"Compilation error"))
    if "llvm" in match[1].lower():
        abi = " and the same C++ ABI (`_GLIBCXX_USE_CXX11_ABI`)" if "cxx11" in match[1] else ""
        remedy = f"It is LLVM's: rebuild TVM from a clean folder with one `llvm-config` in `USE_LLVM`{abi}."
    else:
        remedy = "`c++filt` gives its name, and `ldd` shows which copies are loaded: link or load the one that has it."
    return Advice(
        "A library needs a symbol that its dependencies do not provide",
        f"{code(match[1])} was declared at build time but is in no loaded library. {remedy}",
        fault="environment",
    )


@rule("library-not-loaded", "library-load", last_resort=True)
def library_not_loaded(evidence: Evidence) -> Advice | None:
    """The system refused to load a shared library, for a reason that no other hint covers."""
    match = evidence.search(r"Failed to load dynamic shared library (\S+)", r"OSError: dlopen\(([^,]{1,300}),")
    in_loader = error_type(evidence) == "OSError" and evidence.frame(r":_?load_\w*lib\w*$")
    need(match or in_loader or evidence.search(r"UnsatisfiedLinkError"))
    return Advice(
        f"The system would not load {code(match[1]) if match else 'the library'}",
        "Check with `file` that it is a shared library for this machine, and with `ldd` or `otool -L` that everything "
        "it needs is installed. Pass an absolute path.",
        fault="environment",
        confidence="medium",
    )
