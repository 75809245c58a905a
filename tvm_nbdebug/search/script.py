"""A piece of a program as a script. A pass does not tell its arguments, so it is the user's own text."""

import ast
import math
import re
import sys
import textwrap
from collections.abc import Sequence
from itertools import groupby
from types import FunctionType
from typing import Any

from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.dialects.writing.calls import build_text, contexts_text
from tvm_nbdebug.dialects.writing.imports import imports_for
from tvm_nbdebug.live.scene import Scene, assigned
from tvm_nbdebug.report import Element
from tvm_nbdebug.search.conclude import ARRAYS_FILE
from tvm_nbdebug.trial.job import Job, Step
from tvm_nbdebug.usercode.names import Names, called_name
from tvm_nbdebug.usercode.user_call import call_at

_OURS = {"mod", "tvm", "relay", "relax", "np"}
_PASS_HOMES = ("relay.transform", "relax.transform", "tvm.tir.transform", "tvm.tirx.transform", "tvm.s_tir.transform")


def script_of(
    piece: Program, scene: Scene, wrong: Sequence[tuple[int, Element]] | None = None
) -> tuple[str, tuple[Any, ...]]:
    """The script, and the user's arrays that it reads from a file. Raises `InapplicableError`.

    For wrong numbers it asserts the right ones: by the program's own framework, or else at the `wrong` elements.
    """
    job, written = piece.job, piece.written()
    steps = _steps(job, scene)
    if job.build:
        call = f"{'built = ' * bool(job.run)}{build_text(job.build, _pipelines(job, scene))}"
        steps += _inside(contexts_text(job.build.context), call)
        steps += piece.run_text(written) if job.run else []
    steps += [] if wrong is None else written.check or [_assertion(*pair) for pair in wrong]
    loading = f"arrays = list(np.load({literal(ARRAYS_FILE)}).values())\n" * bool(written.arrays)
    definitions = _definitions(job, scene, public=written.code)
    return as_function(f"{definitions}\n\n{loading}{written.code}\n\n" + "\n".join(steps)), written.arrays


def as_function(code: str) -> str:
    """With its imports and variables inside one function, so that running it rebinds none of the user's."""
    lines = code.split("\n")
    own = [line for line in lines if re.match(r"import \w|from [\w.]+ import [^(\\]+$", line)]
    header = sorted({*imports_for(code), *own}, key=lambda line: (line.startswith("from"), line))
    body = re.sub(r"\n{3,}", "\n\n", "\n".join([*header, "", *(line for line in lines if line not in own)])).strip("\n")
    return f"def reproduce():\n{textwrap.indent(body, '    ')}\n\n\nreproduce()\n"


def names_taken(job: Job, scene: Scene) -> frozenset[str]:
    """The names of the user's that the script may need, and that the model must therefore leave alone."""
    try:
        return frozenset(re.findall(r"\w+", f"{_definitions(job, scene)} {_steps(job, scene)}")) & frozenset(
            scene.program.namespace
        )
    except UnwritableError:
        return frozenset()


def _assertion(output: int, element: Element) -> str:
    """The allowance is half of the difference that was seen."""
    expected, actual = (float({"True": 1, "False": 0}.get(text, text)) for text in (element.expected, element.actual))
    allowance = f", atol={float(f'{gap / 2:.1g}'):g}" if math.isfinite(gap := abs(actual - expected)) else ""
    value = f"outputs[{output}][{', '.join(map(str, element.index)) or '()'}]"
    return f"np.testing.assert_allclose(float({value}), {literal(expected)}{allowance})"


def _definitions(job: Job, scene: Scene, public: str = "") -> str:
    lines = [*_steps(job, scene), *_pipelines(job, scene).values()]
    return scene.program.definitions(Names(ast.parse("\n".join(lines))).reads - _OURS, public)


def _pipelines(job: Job, scene: Scene) -> dict[str, str]:
    """The user's text for each of the build's options that is a pass."""
    call = call_at(scene.program, job.build.site) if job.build else None
    options = job.build.options if job.build else {}
    passes = [name for name, value in options.items() if isinstance(value, scene.tvm.transform.Pass)]
    return {name: text for name in passes if call and (text := call.text(name))}


def _steps(job: Job, scene: Scene) -> list[str]:
    lines = []
    for (is_alone, contexts), group in groupby(job.steps, lambda s: (s.position is None, contexts_text(s.context))):
        passes = [pass_text(step, scene) for step in group]
        calls = passes if is_alone else [f"tvm.transform.Sequential([{', '.join(passes)}])"]
        lines += _inside(contexts, *(f"mod = {call}(mod)" for call in calls))
    return lines


def _inside(contexts: list[str], *lines: str) -> list[str]:
    return [f"with {', '.join(contexts)}:", *(f"    {line}" for line in lines)] if contexts else list(lines)


def pass_text(step: Step, scene: Scene) -> str:
    """As the user wrote it; else by a variable that holds it; else one of TVM's, with its default arguments."""
    call = call_at(scene.program, step.site)
    if call and not isinstance(call.function, FunctionType):
        source, node = assigned(scene, call.source, call.node.func)
        items: list[ast.expr] = [call.node.func] if step.position is None else []
        if not items and isinstance(node, ast.Call) and called_name(node) == "Sequential" and node.args:
            source, passes = assigned(scene, source, node.args[0])
            is_flat = not any(isinstance(item, ast.Starred) for item in getattr(passes, "elts", ()))
            items = getattr(passes, "elts", [])[step.position :] if is_flat else []
        local = {*step.site.f_code.co_varnames, *step.site.f_code.co_freevars}
        is_pass = step.position is not None or call.function is not None or isinstance(call.node.func, ast.Call)
        if items and is_pass and not Names(items[0]).reads & local:
            return (call.source if step.position is None else source).text_of(items[0])
    name = step.name.rpartition(".")[2]
    held = [
        key
        for key, value in scene.variables.items()
        if type(value) is type(step.transform) and value.same_as(step.transform)
    ]
    homes = [home for home in _PASS_HOMES if hasattr(sys.modules.get(f"tvm.{home.removeprefix('tvm.')}"), name)]
    if not held and not homes:
        raise UnwritableError(literal(name))
    return held[0] if held else f"{homes[0]}.{name}()"
