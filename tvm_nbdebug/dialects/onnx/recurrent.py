"""`RNN`, `GRU` and `LSTM` have no body, but over a known length each is its defining equations, once for each step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.onnx import protos
from tvm_nbdebug.dialects.onnx.node_editor import NodeEditor
from tvm_nbdebug.dialects.onnx.spelling import put_time_first
from tvm_nbdebug.trial.reference import ModelError

#: Each one's default activations.
KINDS = {"RNN": [b"Tanh"], "GRU": [b"Sigmoid", b"Tanh"], "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"]}
_LONGEST = 256
State = tuple[str, str]


def unroll(editor: NodeEditor) -> None:
    kind = editor.type(editor.node.input[0])
    sizes = (kind and kind.shape) or ("?", "?")
    length = sizes[editor.attributes.get("layout", 0)]
    if not kind or not isinstance(length, int) or not 0 < length <= _LONGEST:
        raise ModelError(f"only a fixed length of at most {_LONGEST} can be unrolled, and {editor.name!r} has {length}")
    if editor.attributes.keys() & {"activation_alpha", "activation_beta"} or protos.opset_of(editor.around.model) < 11:
        raise ModelError(f"{editor.name!r} has activations with parameters, or an opset before 11")
    put_time_first(editor)
    direction = editor.attributes.get("direction", b"forward")
    orders = [range(length)] * (direction != b"reverse") + [range(length)[::-1]] * (direction != b"forward")
    results = [_Direction(editor, index, kind.dtype).run(order) for index, order in enumerate(orders)]
    for position, name in enumerate(editor.node.output):
        if name:
            editor.before("Concat", *(result[position] for result in results), axis=0 if position else 1)
            editor.nodes[editor.position - 1].output[0] = name
    del editor.nodes[editor.position]


class _Direction:
    """States have the shape (1, batch, hidden), as the node's own do for one direction."""

    def __init__(self, editor: NodeEditor, index: int, dtype: str) -> None:
        self._site, self._index, self._dtype, self._op = editor, index, dtype, editor.before
        self._settings, usual = editor.attributes, KINDS[editor.node.op_type]
        names = self._settings.get("activations", usual * 2)[index * len(usual) :]
        self._activations = [name.decode() for name in names]
        self._hidden = self._weight("R").shape[-1]

    def run(self, order: range) -> tuple[str, str, str]:
        """Every step's hidden state, the last of those, and the last cell state."""
        editor, op = self._site, self._op
        weight, gates = self._weight("W"), len(self._weight("W")) // self._hidden
        bias = self._weight("B", 2 * len(weight)).reshape(2, gates, -1)
        self._recurrent = [editor.constant(matrix.T) for matrix in np.split(self._weight("R"), gates)]
        self._biases = list(map(editor.constant, bias[1]))
        inputs = [
            op("Add", op("MatMul", editor.node.input[0], editor.constant(matrix.T)), editor.constant(own))
            for matrix, own in zip(np.split(weight, gates), bias[0], strict=True)
        ]
        # A product with zeros has the batch's size, even a symbolic one.
        zeros = op("MatMul", self._at(inputs[0], 0), editor.constant(np.zeros((self._hidden,) * 2, self._dtype)))
        given = (editor.roles.get(role) for role in ("initial_h", "initial_c"))
        hidden, cell = (self._at(editor.node.input[position], self._index) if position else zeros for position in given)
        step: Callable[[list[str], str, str], State] = getattr(self, f"_{editor.node.op_type.lower()}")
        shown = {}
        for time in order:
            new = step([self._at(name, time) for name in inputs], hidden, cell)
            shown[time] = self._unless_over(time, new[0], zeros)
            hidden, cell = self._unless_over(time, new[0], hidden), self._unless_over(time, new[1], cell)
        every = op("Concat", *(shown[time] for time in sorted(order)), axis=0)
        return op("Reshape", every, editor.constant(np.array([len(order), 1, -1, self._hidden]))), hidden, cell

    def _rnn(self, inputs: list[str], hidden: str, cell: str) -> State:
        return self._gate(0, inputs[0], self._carried(0, hidden)), cell

    def _gru(self, inputs: list[str], hidden: str, cell: str) -> State:
        op = self._op
        update, reset = (self._gate(0, inputs[gate], self._carried(gate, hidden)) for gate in (0, 1))
        if self._settings.get("linear_before_reset"):
            new = self._gate(1, inputs[2], op("Mul", reset, self._carried(2, hidden)))
        else:
            new = self._gate(1, inputs[2], self._carried(2, op("Mul", reset, hidden)))
        return op("Add", new, op("Mul", update, op("Sub", hidden, new))), cell

    def _lstm(self, inputs: list[str], hidden: str, cell: str) -> State:
        editor, op = self._site, self._op

        def gate(number: int, seen: str) -> str:
            carried = self._carried(number, hidden)
            if "P" in editor.roles:
                carried = op("Add", carried, op("Mul", seen, editor.constant(np.split(self._weight("P"), 3)[number])))
            return self._gate(0, inputs[number], carried)

        admit = gate(0, cell)
        is_coupled = self._settings.get("input_forget")
        keep = op("Sub", editor.constant(np.ones((), self._dtype)), admit) if is_coupled else gate(2, cell)
        cell = op("Add", op("Mul", keep, cell), op("Mul", admit, self._gate(1, inputs[3], self._carried(3, hidden))))
        return op("Mul", gate(1, cell), op(self._activations[2], cell)), cell

    def _carried(self, gate: int, hidden: str) -> str:
        return self._op("Add", self._op("MatMul", hidden, self._recurrent[gate]), self._biases[gate])

    def _gate(self, activation: int, *terms: str) -> str:
        total = self._op("Add", *terms)
        if limit := self._settings.get("clip"):
            total = self._op("Clip", total, *(self._site.constant(np.array(n, self._dtype)) for n in (-limit, limit)))
        return self._op(self._activations[activation], total)

    def _unless_over(self, time: int, new: str, old: str) -> str:
        """A sequence that is shorter than the others keeps its state."""
        editor, op = self._site, self._op
        if new == old or not (position := editor.roles.get("sequence_lens")):
            return new
        lengths = op("Reshape", editor.node.input[position], editor.constant(np.array([1, -1, 1])))
        return op("Where", op("Greater", lengths, editor.constant(np.int32(time))), new, old)

    def _at(self, name: str, index: int) -> str:
        return self._op("Gather", name, self._site.constant(np.array([index])), axis=0)

    def _weight(self, role: str, size: int = 0) -> Any:
        if role not in self._site.roles:
            return np.zeros(size, self._dtype)
        if (value := self._site.value(self._site.roles[role])) is None:
            raise ModelError(f"the {role} of {self._site.name!r} is not a constant")
        return value[self._index]
