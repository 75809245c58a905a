"""C++ names as TVM prints them: shortened, demangled, and told apart from Python's."""

import re
from functools import lru_cache

from tvm_nbdebug.report import Frame

#: Ends a name whose remainder was cut off or is not decoded.
CUT = "…"
UNKNOWN = "<unknown>"
#: A name's owner comes early; the rest of a longer signature is template arguments.
_LONGEST_SIGNATURE = 4000

_NATIVE_FILE = re.compile(r"\.(?:cc?|cpp|cxx|cuh?|h|hpp|hxx|inc|inl|tcc|mm?|S|rs)$")
_NATIVE_FUNCTION = re.compile(r"::|^_Z|^0x[0-9a-f]+$|^__pyx_|^operator\b")
_NOISE = re.compile(r"\(anonymous namespace\)::|`anonymous namespace'::|\[abi:\w+\]|abi:cxx11| \[clone [^\]]*\]?")
_PIECE = re.compile(
    r"(?P<lambda>\{lambda|'lambda\d*'|\$_\d+|<lambda)"
    r"|(?P<name>[\w:~.$?@]+(?:(?<=operator)(?:\(\)|\[\]|->|<<|>>|[-+*/%=!<>]=?| [\w:]+))?)"
    r"|(?P<open>[(<{\[])|(?P<close>[)>}\]])|(?P<gap>[ ,])"
)
#: Templates that only call a function object. The compiler often inlines that object's body into them.
_INVOKER = re.compile(r"std::|tvm::ffi::|tvm::runtime::(?:(?:Typed)?PackedFunc|detail::|Registry)")
_MANGLED_START = re.compile(r"_?_Z+L?(N[KVRO]*)?(St)?")
_MANGLED_PART = re.compile(r"L?(\d{1,4})|(C[123])|(D[012])|(cl)|(cv)")


def native_frame(signature: str, file: str | None = None, line: int | None = None, library: str | None = None) -> Frame:
    """A C++ frame, from its name as printed: demangled, mangled, cut off or missing."""
    signature = signature.strip()
    function = _short_name(signature[:_LONGEST_SIGNATURE]) or UNKNOWN
    return Frame(
        "native",
        function,
        None if file == UNKNOWN else file,
        line or None,
        signature=signature if signature not in ("", function) else None,
        library=library,
    )


def is_native(file: str | None, function: str) -> bool:
    """Whether a frame in Python's form (`File "…", line N, in …`) is a C or C++ one. Cython's count as Python."""
    return file == UNKNOWN or bool(_NATIVE_FILE.search(file or "") or _NATIVE_FUNCTION.search(function))


@lru_cache(maxsize=2048)
def _short_name(signature: str) -> str:
    if signature.startswith(("_Z", "__Z")):
        return _demangle(signature)
    name, lambda_owners = _outline(_NOISE.sub("", signature))
    if _INVOKER.match(name):
        return next((f"{owner}{{lambda}}" for owner in lambda_owners if not _INVOKER.match(owner)), name)
    return name


def _outline(signature: str) -> tuple[str, list[str]]:
    """The qualified name without return type, template arguments or parameters, and the scope of each lambda in it."""
    names, owners = [""], []  # the name being read at each bracket depth
    called = False
    for piece in _PIECE.finditer(signature):
        kind, text = piece.lastgroup, piece[0]
        if kind == "lambda":
            if names[-1].endswith("::"):
                owners.append(names[-1])
            names[-1] += "{lambda}"
            names += [""] * (text[0] in "{<")
        elif kind == "open":
            called |= len(names) == 1 and text == "(" and names[0] != "decltype"
            names.append("")
        elif kind == "close" and len(names) > 1:
            names.pop()
        elif kind == "name" and text.partition("::")[0] == "const":
            names[-1] += text.removeprefix("const")
        elif kind == "name":
            follows_gap = signature[piece.start() - 1 : piece.start()] == " "
            if not follows_gap:
                names[-1] += text
            elif len(names) > 1 or not called:
                names[-1] = text
    return names[0].replace("{lambda}::operator()", "{lambda}"), owners


def _demangle(symbol: str) -> str:
    """The complete leading parts of an Itanium name.

    TVM demangles whole names itself. Those left are mostly cut off, and demangling libraries reject such names.
    """
    start = _MANGLED_START.match(symbol)
    assert start
    nested, parts, at = bool(start[1]), ["std"] if start[2] else [], start.end()
    while part := _MANGLED_PART.match(symbol, at):
        at = part.end() + int(part[1] or 0)
        if at > len(symbol):
            break
        owner = parts[-1] if parts else ""
        spellings = (symbol[part.end() : at], owner, f"~{owner}", "operator()", "operator")
        parts.append(spellings[(part.lastindex or 1) - 1])
        if not nested or part[5]:
            return "::".join(parts)
    parts = [part for part in parts if not part.startswith("_GLOBAL__N")]
    return "::".join(parts if symbol[at : at + 1] == "E" else [*parts, CUT]) if parts else symbol
