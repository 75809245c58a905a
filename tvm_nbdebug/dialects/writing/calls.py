"""A build, its target and its context as Python."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.trial.job import Build, Context


def build_text(build: Build, written: Mapping[str, str] | None = None) -> str:
    """The call, on `mod`. `written` is the code of those options that are no plain data."""
    given = {"target": build.target, **build.options}
    arguments = [
        f"{name}={(written or {}).get(name) or value_text(value)}" for name, value in given.items() if value is not None
    ]
    if build.function == "relay.create_executor":
        return f"relay.create_executor(mod=mod, {', '.join(arguments)}).evaluate()"
    return f"{build.function}({', '.join(['mod', *arguments])})"


def contexts_text(context: Context) -> list[str]:
    """The items of a `with`. Tuning records are the user's own data, and have no text."""
    settings = {
        "opt_level": context.opt_level,
        "required_pass": list(context.required_pass),
        "disabled_pass": list(context.disabled_pass),
        "config": {key: plain(value) for key, value in context.config.items()},
    }
    given = ", ".join(f"{name}={literal(value)}" for name, value in settings.items() if value not in (2, [], {}))
    targets = [] if context.target is None else [value_text(context.target)]
    return targets + [f"tvm.transform.PassContext({given})"] * bool(given)


def value_text(value: Any) -> str:
    """Plain data, Relay's choice of executor or runtime, or a target."""
    kind = type(value).__name__
    if kind in ("list", "Array"):
        return f"[{', '.join(map(value_text, value))}]"
    if kind in ("Executor", "Runtime"):
        options = {str(key): plain(value.attrs[key]) for key in value.attrs.keys()}  # noqa: SIM118 (it is not a dict)
        return f"relay.backend.{kind}({literal(str(value.name))}, {literal(options)})"
    if not isinstance(value, sys.modules["tvm"].target.Target):
        return literal(value)
    host = "" if value.host is None else f", host={literal(shortest(value.host, own_settings(value.host)))}"
    return f"tvm.target.Target({literal(shortest(value, own_settings(value)))}{host})"


def own_settings(target: Any) -> dict[str, Any]:
    """Only those that TVM would not fill in."""
    settings = {key: list(item) if isinstance(item, tuple) else item for key, item in _exported(target).items()}
    for key in list(settings):
        fewer = {other: item for other, item in settings.items() if other != key}
        settings = fewer if _gives(fewer, target) else settings
    if "kind" not in settings:
        raise UnwritableError
    return settings


def shortest(target: Any, settings: dict[str, Any]) -> object:
    """A string in place of the settings, where this TVM makes the same target from one."""
    return next((text for text in (settings["kind"], target_text(settings)) if _gives(text, target)), settings)


def _exported(target: Any) -> dict[str, Any]:
    return {str(key): plain(item) for key, item in target.export().items() if key != "host"}


def _gives(settings: object, target: Any) -> bool:
    with suppress(Exception):  # TVM refuses these settings
        return _exported(type(target)(settings)) == _exported(target)
    return False
