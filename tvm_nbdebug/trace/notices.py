"""What a reader should know about how complete a trace is."""

from tvm_nbdebug.trace.traces import MAX_FRAMES, Trace

CUT_HEAD = "The log is cut: the start of this traceback is missing."
CUT_TAIL = "The log is cut: it ends before this traceback does."
CUT_MIDDLE = "The log is cut: it leaves out some frames."


def notices_for(trace: Trace) -> list[str]:
    """Where the log is cut, and what our own limits left out."""
    first, last = trace.levels[0], trace.levels[-1]
    no_error = not last.raised and last.trailing is None
    short_stack = last.trailing is not None and len(last.trailing) < last.entries
    dropped = sum(level.leading.dropped + (level.trailing.dropped if level.trailing else 0) for level in trace.levels)
    # Only a traceback prints the throw site on a line of its own, and only Python names an error that holds one.
    lone_site = first.site and not (first.raised and first.raised.site) and first.trailing is None
    lone_wrapper = len(trace.levels) > 1 and first.raised and not first.lines and trace.levels[1].leading
    checks = {
        CUT_HEAD: bool(first.leading or lone_site or lone_wrapper) and not trace.has_heading,
        CUT_MIDDLE: trace.has_gap,
        CUT_TAIL: no_error or short_stack or (last.introduces and not last.message and last.site is not None),
        f"A stack is kept up to {MAX_FRAMES:,} frames: {dropped:,} in the middle are left out.": dropped > 0,
    }
    return [notice for notice, applies in checks.items() if applies]
