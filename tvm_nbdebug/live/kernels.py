"""A kernel's memory fault as the report holds it, at the user's lines."""

from tvm_nbdebug.dialects.tir.faults import KernelFault, Spot
from tvm_nbdebug.live.stack import add_source, frame_at
from tvm_nbdebug.report import Frame, MemoryFault
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.kernels import line_of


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
