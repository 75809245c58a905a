"""The operators round a failure as trees, which text and script-free HTML can draw."""

from dataclasses import dataclass

from tvm_nbdebug.render.wording import GRAPH_MARKS, node_text
from tvm_nbdebug.report import GraphNode

#: A report holds "the few operators around" a failure. More would be unreadable, and nest too deeply to draw.
_MOST_NODES = 60


@dataclass
class Branch:
    """A node under its consumer. One with several consumers is drawn in full once, and `repeated` elsewhere."""

    node: GraphNode
    inputs: list["Branch"]
    repeated: bool = False


def trees(graph: list[GraphNode]) -> list[Branch]:
    """One tree for each node whose result nothing in the graph uses."""
    nodes = graph[:_MOST_NODES]
    drawn: set[int] = set()

    def branch(index: int) -> Branch:
        if index in drawn:
            return Branch(nodes[index], [], repeated=True)
        drawn.add(index)
        return Branch(nodes[index], [branch(i) for i in nodes[index].inputs if 0 <= i < index])

    return [branch(index) for index in reversed(range(len(nodes))) if index not in drawn][::-1]


def graph_lines(graph: list[GraphNode]) -> list[str]:
    """The trees as text, each result above its inputs."""
    return [line for tree in trees(graph) for line in _lines(tree, "", "")]


def _lines(branch: Branch, prefix: str, indent: str) -> list[str]:
    node = branch.node
    note = "(as above)" if branch.repeated else f"← {GRAPH_MARKS[node.mark]}" if node.mark else None
    lines = [prefix + "  ".join(filter(None, [node_text(node), node.type, note]))]
    for child in branch.inputs:
        last = child is branch.inputs[-1]
        lines += _lines(child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))
    return lines
