"""The text of one cell or script, and edits to it."""

import ast
import copy
import linecache
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import PurePath

Located = ast.expr | ast.stmt | ast.keyword | ast.alias


@dataclass(frozen=True)
class Edit:
    """New text for a range of a source. Offsets count UTF-8 bytes, as `ast` does."""

    source: "Source"
    start: int
    end: int
    text: str
    #: In a loop or a helper, it is right for every call and not only for the one that failed.
    suits_all: bool = False


@dataclass(eq=False)
class Source:
    """Python as it ran: IPython has already turned a cell's magics into calls."""

    file: str
    text: str
    #: For a notebook cell: its execution count, and the frontend's id for it.
    cell: int | None = None
    cell_id: str | None = None
    #: The line at which it raised; None if it ran to its end.
    stopped_at: int | None = None
    #: The cell as its editor shows it, where that differs, and how many more lines that has above the text.
    typed: str | None = None
    shift: int = 0

    @classmethod
    def of_file(cls, file: str, cell: int | None = None) -> "Source":
        return cls(file, "".join(linecache.getlines(file)), cell)

    @property
    def name(self) -> str:
        return PurePath(self.file).name if self.cell is None else f"Cell [{self.cell}]"

    @cached_property
    def typed_lines(self) -> list[str]:
        return (self.typed or self.text).split("\n")

    def occurrence(self, start: int, length: int = 1) -> tuple[int, int]:
        """For `length` typed lines from index `start`: which of their copies they are, from 1, and how many exist."""
        lines = [line.strip() for line in self.typed_lines]
        wanted = lines[start : start + length]
        places = [index for index in range(len(lines)) if lines[index : index + length] == wanted]
        return sum(place <= start for place in places) or 1, len(places) or 1

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except SyntaxError:
            return ast.Module([], [])

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate(map(len, self.data.splitlines(keepends=True)), initial=0))

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: parent for parent in ast.walk(self.tree) for child in ast.iter_child_nodes(parent)}

    def offset(self, line: int, column: int = 0) -> int:
        return self._line_starts[line - 1] + column

    def span(self, node: Located) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(last_line(node), node.end_col_offset or 0)

    def text_of(self, node: Located) -> str:
        start, end = self.span(node)
        return self.data[start:end].decode()

    def operand(self, node: ast.expr) -> str:
        """The text of an expression, in brackets if `.method()` could not follow it otherwise."""
        is_tight = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        return self.text_of(node) if is_tight else f"({self.text_of(node)})"

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that hold a node, innermost first."""
        while node in self._parents:
            yield (node := self._parents[node])

    def node_at(self, start: int, end: int) -> Located | None:
        """The innermost expression or statement that holds a range."""
        nodes = (node for node in ast.walk(self.tree) if isinstance(node, ast.expr | ast.stmt))
        holding = [node for node in nodes if self.span(node)[0] <= start and end <= self.span(node)[1]]
        return holding[-1] if holding else None

    def statement_of(self, node: ast.AST) -> ast.stmt:
        """The innermost statement that holds a node."""
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
        return node

    def replace(self, node: Located, text: str) -> Edit:
        return Edit(self, *self.span(node), text)

    def insert_before(self, node: ast.AST, lines: str) -> Edit:
        """Put lines above the statement that holds a node, at its indentation."""
        statement = self.statement_of(node)
        start = self.offset(first_line(statement))
        return Edit(self, start, start, textwrap.indent(lines.removesuffix("\n") + "\n", self._indentation(statement)))

    def rewrite(self, node: ast.AST, lines: str) -> Edit:
        """Replace the statement that holds a node by lines at its indentation."""
        statement = self.statement_of(node)
        return self.replace(statement, textwrap.indent(lines, self._indentation(statement)).strip())

    def enclose(self, node: ast.AST, header: str) -> Edit:
        """Put the statement that holds a node under a line such as `with target:`."""
        statement = self.statement_of(node)
        strings = (node for node in ast.walk(statement) if isinstance(node, ast.Constant | ast.JoinedStr))
        in_string = {line for node in strings for line in range(node.lineno + 1, last_line(node) + 1)}
        lines = enumerate((self._indentation(statement) + self.text_of(statement)).split("\n"), statement.lineno)
        indented = (text if number in in_string or not text else f"    {text}" for number, text in lines)
        return self.replace(statement, "\n".join([header, *indented]))

    def _indentation(self, statement: ast.stmt) -> str:
        line = self.data[self.offset(statement.lineno) : self.offset(statement.lineno, statement.col_offset)]
        return line[: len(line) - len(line.lstrip())].decode()


def first_line(statement: ast.stmt) -> int:
    """Where a statement starts, its decorators included."""
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])


def last_line(node: Located) -> int:
    return node.end_lineno or node.lineno


def finished(nodes: Sequence[ast.stmt], line: int) -> list[ast.stmt]:
    """What may have run of some statements that failed at a line. In a loop, that is all of it."""
    parts = []
    for node in (node for node in nodes if node.lineno <= line):
        if last_line(node) < line or isinstance(node, ast.For | ast.While):
            parts.append(node)
        elif isinstance(node, ast.With | ast.If | ast.Try):
            parts.append(twin := copy.copy(node))
            blocks = vars(node).keys() & {"body", "orelse", "finalbody"}
            vars(twin).update({name: finished(getattr(node, name), line) for name in blocks})
    return parts
