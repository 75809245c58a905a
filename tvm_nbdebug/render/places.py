"""Where a frame is: on screen, and in TVM's repository. labextension/src/model/places.ts is its twin."""

import posixpath
import re

from tvm_nbdebug.report import Error, Frame

#: Where a path stops being about one machine, the most telling sign first. The last match in a path counts.
_ROOTS = [
    re.compile(r".*/((?:src|include)/.*\.(?:cc|h|cu|mm))$"),
    re.compile(r".*/(?:site|dist)-packages/(?:[^/]*\.egg/)?(.*)"),
    re.compile(r".*/python/(tvm(?:_ffi)?/.*)"),
    re.compile(r".*/lib/(python3[.\d]*/.*)"),
]
#: The versions that Apache has tags for. A fork numbers its own.
_RELEASE = re.compile(r"0\.(?:[6-9]|[1-9]\d)\.[01](?:\.post\d+)?")
_IN_REPOSITORY = re.compile(r"(?:tvm|src|include/tvm)(?:/\w[\w-]*)+\.(?:py|cc|h|cu|mm)", re.ASCII)
#: Code that TVM's tree only embeds.
_OTHER_REPOSITORY = re.compile(r"tvm[-_]ffi|include/tvm/ffi/|3rdparty/(?!tvm/)")


def short_path(file: str) -> str:
    """A path from its package's root, such as "tvm/topi/mali/conv2d.py"."""
    path = file.replace("\\", "/")
    return next((posixpath.normpath(match[1]) for root in _ROOTS if (match := root.match(path))), file)


def check_place(error: Error | None) -> str | None:
    """Where the C++ check that failed is, such as "src/relay/op/nn/pooling.cc:105"."""
    if error is None or error.raised_at is None:
        return None
    file, colon, line = error.raised_at.rpartition(":")
    return short_path(file) + colon + line


def location(frame: Frame) -> str:
    """Such as "Cell [3], line 9" or "tvm/topi/mali/conv2d.py:149". Failing those, the library or nothing."""
    if frame.cell is not None:
        return f"Cell [{frame.cell}]" + (f", line {frame.line}" if frame.line else "")
    if frame.file:
        return short_path(frame.file) + (f":{frame.line}" if frame.line else "")
    return re.split(r"[/\\]", frame.library or "")[-1]


def source_line(frame: Frame) -> str:
    """The line that the frame was running, when its source is known."""
    if frame.source is None or frame.line is None:
        return ""
    lines = dict(enumerate(frame.source.text.split("\n"), frame.source.first_line))
    return lines.get(frame.line, "").strip()


def placed_line(frame: Frame) -> str:
    """Its place, and then its line."""
    return f"{location(frame)}  {source_line(frame)}".strip()


def is_tvms(frame: Frame) -> bool:
    """Whether the frame's file is one of those in TVM's repository."""
    if not frame.file or frame.layer == "user" or _OTHER_REPOSITORY.search(frame.file):
        return False
    return bool(_IN_REPOSITORY.fullmatch(short_path(frame.file)))


def upstream_url(frame: Frame, version: str) -> str | None:
    """The frame's line on GitHub. Only a release has a tag whose lines are sure to be the same."""
    if not (frame.file and is_tvms(frame) and _RELEASE.fullmatch(version)):
        return None
    path = short_path(frame.file)
    folder = "python/" if path.startswith("tvm/") else ""
    return f"https://github.com/apache/tvm/blob/v{version}/{folder}{path}" + (f"#L{frame.line}" if frame.line else "")
