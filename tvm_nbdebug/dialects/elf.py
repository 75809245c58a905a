"""Which architecture a library was compiled for."""

import platform
import tarfile
from pathlib import Path

#: ELF's `e_machine` numbers.
_ARCHITECTURES = {3: "i686", 40: "arm", 62: "x86_64", 183: "aarch64", 164: "hexagon", 243: "riscv64"}
_OTHER_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


def architecture_of(path: Path) -> str | None:
    """For a shared library, an object file, or the first in an archive."""
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as archive:
            members = (archive.extractfile(member) for member in archive if member.name.endswith(".o"))
            head = next((stream.read(20) for stream in members if stream), b"")
    else:
        with path.open("rb") as stream:
            head = stream.read(20)
    return _ARCHITECTURES.get(int.from_bytes(head[18:], "little")) if head.startswith(b"\x7fELF") else None


def usual_name(architecture: str = platform.machine()) -> str:
    """By default, of this machine's."""
    return _OTHER_NAMES.get(architecture.lower(), architecture.lower())
