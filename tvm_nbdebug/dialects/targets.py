"""Targets as text and as dicts. Nothing here needs TVM."""

import re
from typing import Any

GPU_KINDS = ("cuda", "nvptx", "rocm", "opencl", "vulkan", "metal", "webgpu")
KINDS = ("llvm", "c", *GPU_KINDS, "hexagon", "ext_dev", "composite")
_LISTS = ("mattr", "keys", "libs", "cl-opt")
#: These moved to Relay's `Executor` and `Runtime`, and a TVM that takes only dicts rejects them.
RETIRED_OPTIONS = ("system-lib", "runtime", "executor", "link-params", "interface-api", "unpacked-api")
_NAMES = ("model", "device", "tag", "arch", "mcpu", "march", "mabi")
_OPTION = re.compile(r""" +--?([\w-]+)(?:(?:=| +(?=[^\s-]))('[^']*'|"[^"]*"|\S+))?""")


def parse_target(text: str) -> dict[str, Any] | None:
    """A string such as "llvm -mcpu=skylake" as a dict. None if it is not a word and then options."""
    kind = re.match(r" *([\w/-]+)", text)
    if not kind or _OPTION.sub("", text[kind.end() :]).strip():
        return None
    options = _OPTION.findall(text, kind.end())
    return {"kind": kind[1]} | {name: _value(name, value.strip("'\"")) for name, value in options}


def modern_target(text: str) -> dict[str, Any]:
    """A target string as the dict that current TVM takes in its place."""
    return {name: value for name, value in (parse_target(text) or {}).items() if name not in RETIRED_OPTIONS}


def spell_target(config: dict[str, Any]) -> str:
    """The string that `parse_target` reads as this dict."""
    options = (f"-{name}{_spelt(value)}" for name, value in config.items() if name != "kind")
    return " ".join([str(config["kind"]), *options])


def _value(name: str, text: str) -> object:
    if name in _LISTS:
        return text.split(",")
    if name in _NAMES:
        return text
    return int(text) if text.isdecimal() else {"": True, "true": True, "false": False}.get(text.lower(), text)


def _spelt(value: object) -> str:
    text = ",".join(value) if isinstance(value, list | tuple) else str(0 if value is False else value)
    return "" if value is True else f"='{text}'" if " " in text else f"={text}"
