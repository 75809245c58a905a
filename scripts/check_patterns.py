"""Check the text rules' patterns against the messages in TVM's releases.

    python -m scripts.check_patterns PATH_TO_A_CLONE_OF_TVM

Prints each wording that no release has, and exits 1 if there is one. A wording is found if its longest run of fixed
text is in some release's source, so this catches a wrong word or capital, but not a wrong gap between words.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tvm_nbdebug.hints import Evidence, all_rules
from tvm_nbdebug.hints.rules import Rule, attempt
from tvm_nbdebug.report import Error, Report

#: Wordings that other programs print, or that TVM puts together from parts.
OTHERS = Path(__file__).with_name("other_wordings.txt")
_RELEASE = re.compile(r"v\d+\.\d+(\.0|\.dev0)?")
_SOURCE = re.compile(r"(src|include|python|topi|nnvm|ffi|web|jvm)/.*\.(cc|h|cu|mm|py|pxi|ts)")
_BETWEEN_STRINGS = re.compile(rb'"\s*(?:\\\s*|<<\s*|\+\s*)?f?"')
_MOST_WORDINGS = 400
_GAP = "\0"


def wordings(pattern: str) -> set[str]:
    """The longest run of fixed text in each alternative of a pattern."""
    parsed = (getattr(re, "_parser", None) or vars(re)["sre_parse"]).parse(pattern)
    return {max(spelling.split(_GAP), key=len).strip() for spelling in _spellings(parsed)}


def _spellings(parsed: Any) -> list[str]:
    found = [""]
    for operation, argument in parsed:
        match str(operation):
            case "LITERAL":
                options = [chr(argument)]
            case "SUBPATTERN":
                options = _spellings(argument[-1])
            case "BRANCH":
                options = [spelling for branch in argument[1] for spelling in _spellings(branch)]
            case _:
                options = [_GAP]
        found = [start + option for start in found for option in options][:_MOST_WORDINGS]
    return found


def patterns_of(rule: Rule) -> list[str]:
    """Those that it declares, and those that it tries on a message that holds none."""
    evidence = Evidence(Report(Error(None, "")))
    with attempt(rule.id):
        rule.check(evidence)
    return [*rule.patterns, *evidence.searched]


def messages(repository: str) -> str:
    """Each distinct line with a string or a check, in any release, with strings that follow each other joined."""

    def git(*arguments: str, given: str = "") -> bytes:
        command = ["git", "-C", repository, *arguments]
        return subprocess.run(command, input=given.encode(), stdout=subprocess.PIPE, check=True).stdout

    seen: set[str] = set()
    lines: set[bytes] = set()
    for tag in [*(f"refs/tags/{name}" for name in git("tag").decode().split() if _RELEASE.fullmatch(name)), "HEAD"]:
        entries = (entry.split(None, 3) for entry in git("ls-tree", "-r", tag).decode().splitlines())
        fresh = {blob for _, _, blob, path in entries if _SOURCE.fullmatch(path)} - seen
        seen |= fresh
        text = _BETWEEN_STRINGS.sub(b"", git("cat-file", "--batch", given="\n".join(fresh)))
        lines |= {line.strip() for line in text.split(b"\n") if b'"' in line or b"'" in line or b"CHECK" in line}
    return b"\n".join(lines).decode(errors="replace").replace('\\"', '"').replace("\\'", "'")


def unfound(corpus: str) -> Iterator[tuple[str, str]]:
    """Each wording that is neither TVM's nor known to be another program's, with the first rule that has it."""
    done = set(OTHERS.read_text().splitlines())
    for rule in (rule for rule in all_rules() if not rule.live):
        fresh = {wording for pattern in patterns_of(rule) for wording in wordings(pattern)} - done
        done |= fresh
        yield from ((rule.id, wording) for wording in sorted(fresh) if wording not in corpus)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    missing = [f"{id}: {wording}" for id, wording in unfound(messages(sys.argv[1]))]
    print("\n".join(missing) or "Every wording was found.")
    sys.exit(bool(missing))
