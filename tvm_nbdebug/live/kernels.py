"""What the user's code tells of a kernel: the lines of its faults, and which of its arguments held nothing."""

import ast

from tvm_nbdebug.dialects.tir.faults import KernelFault, Spot
from tvm_nbdebug.live.stack import add_source, frame_at
from tvm_nbdebug.probe.recording import Site
from tvm_nbdebug.report import Frame, MemoryFault
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.kernels import line_of
from tvm_nbdebug.usercode.names import Definition, called_name
from tvm_nbdebug.usercode.user_call import call_at


def memory_fault(fault: KernelFault, program: UserCode) -> MemoryFault:
    frames = [frame for spot in fault.spots if (frame := _frame(spot, fault.kernel, program))]
    frames = [frame for number, frame in enumerate(frames) if frame not in frames[:number]]
    return MemoryFault(
        fault.kind,
        fault.buffer,
        frames[0].line if frames else None,
        kernel=fault.kernel,
        detail=fault.detail,
        index=list(fault.index),
        shape=list(fault.shape),
        frames=frames,
    )


def _frame(spot: Spot, kernel: str, program: UserCode) -> Frame | None:
    place = spot.span if spot.span and program.source_of(spot.span[0]) else None
    if not place and (found := line_of(spot, kernel, program.all_sources)):
        place = found[0].file, found[1]
    if not place:
        return None
    frame = frame_at(*place, kernel, program)
    frame.layer = "user"
    add_source(frame)
    return frame


def empty_arguments(program: UserCode, site: Site | None) -> set[int]:
    """The positions of a call's arguments that the user's code made with `empty`, and has not mentioned since."""
    call = call_at(program, site)
    if not call or any(isinstance(argument, ast.Starred) for argument in call.node.args):
        return set()
    sources = program.all_sources[: program.all_sources.index(call.source) + 1]

    def is_empty(node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            uses = [
                (number, source.span(use), source, use)
                for number, source in enumerate(sources)
                for use in (ast.walk(source.tree) if node.id in source.text else ())
                if isinstance(use, ast.Name) and use.id == node.id
            ]
            # One inside a function may run at any time.
            is_hidden = any(isinstance(up, Definition | ast.Lambda) for *_, s, use in uses for up in s.ancestors(use))
            earlier = [use for use in uses if use[:2] < (len(sources) - 1, call.source.span(node))]
            *_, source, last = max(earlier, key=lambda use: use[:2], default=(call.source, node))
            made = source.parent(last)
            is_plain = isinstance(made, ast.Assign) and made.targets == [last] and source.parent(made) is source.tree
            return is_plain and not is_hidden and isinstance(made.value, ast.Call) and is_empty(made.value)  # type: ignore[union-attr]
        return isinstance(node, ast.Call) and called_name(node) in ("empty", "empty_like")

    return {position for position, argument in enumerate(call.node.args) if is_empty(argument)}
