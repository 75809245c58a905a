"""Missing converters, and converters that break."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, row, rule, table
from tvm_nbdebug.hints.clues import error_type, failing_frame, message, statement, user_statement
from tvm_nbdebug.hints.phrases import code, listed, names_in, quoted

_FRAMEWORKS = ("ONNX", "PyTorch", "TFLite", "TensorFlow", "Keras", "MXNet", "Caffe", "CoreML", "Paddle", "Darknet")
#: What `torch.jit.script` makes of Python's own constructs. Other names with underscores are operators on tensors.
_SCRIPTED = re.compile(r"prim::(?!PythonOp)|aten::__(?:is|isnot|not|contains|getitem|range_length)(?:__|$)")


table(
    "frontend-converter",
    row(
        "weights-unaligned",
        "A weight is not aligned in memory",
        "TVM shares a tensor only if it starts at a multiple of 64 bytes, and safetensors maps weights from their file "
        "as they lie. Its other way in, through NumPy, has no bfloat16. Import "
        "`tvm_nbdebug.repair(program, align=True)`, which copies those weights.",
        r"Data is not aligned to \d+ bytes",
        fault="tvm",
        when=lambda evidence: evidence.frame(r"frontend/torch/"),
    ),
    row(
        "importer-input-name",
        "The shapes given to the importer do not match the model's inputs",
        "It said: $said Give one entry for each input. ONNX takes a dict with the names in `model.graph.input`, and "
        "PyTorch a list of `(name, shape)` in the order of `forward`.",
        r"User specified the shape for inputs that weren't found in the graph",
        r"PyTorch has \d+ inputs and input_infos lists \d+",
        r"Graph inputs input_infos should be a list|Must provide an input shape for",
    ),
    row(
        "unpacked-module",
        "This call returns only a module, so there is nothing to unpack",
        "Relay's importers returned `mod, params`; Relax's return the module with its weights inside. Write "
        "`mod = ...`. For separate weights, import with `keep_params_in_input=True` (PyTorch: `keep_params_as_input`) "
        "and call `relax.frontend.detach_params(mod)`.",
        raised_in=r"ir/module\.py:__getitem__",
        when=lambda evidence: re.match(r"\w+, *\w+ *=", user_statement(evidence)),
    ),
    row(
        "importer-given-a-path",
        "The importer takes a model, not a path",
        "Load the file with its framework first, as in `from_onnx(onnx.load(path))`.",
        r"'(?:str|\w*Path)' object has no attribute",
        raised_in=r"frontend/.*:from_",
    ),
)


def _without_prose(text: str) -> str:
    """The list that starts a line. In a paste, the poster's own words may follow it."""
    if bracketed := re.match(r"(?:set\()?[\[{(]([^\]})]*)", text):
        return bracketed[1]
    items: list[str] = []
    for item in text.split(","):
        name, _, prose = item.strip().partition(" ")
        is_word = items and prose and re.fullmatch(r"I|[a-z]+", name) and not items[0].islower()
        items += [] if is_word else [name]
        if prose:
            break
    return " ".join(items)


@rule("no-converter", "unsupported-frontend-op")
def no_converter(evidence: Evidence) -> Advice | None:
    """The importer has no converter for some of the model's operators."""
    match = evidence.search(
        r"The following operators are not (?:implemented|supported[\w ]{0,40}):?\s*(.*)",
        r"Unsupported (?:function|module) types?:? (?:<class )?(.+)",
        r"Operator:? \"?([\w.:]+)\"? (?:is )?not (?:supported (?:for|in) frontend|implemented)",
        r"(?:Keras layer|Layer|Unsupported operator:?) (\w+) (?:is )?not supported",
        r"NotImplementedError: (?:Operator|Unsupported op\w*):? ([\w.:]+)",
        r"KeyError: '((?:aten|prim|quantized)::\w+)'",
    )
    need(match or error_type(evidence) == "OpNotImplemented")
    names = names_in(_without_prose(match[1])) if match else []
    framework = _framework(evidence)
    if any(map(_SCRIPTED.match, names)):
        remedy = "These come from Python control flow or containers: use `torch.jit.trace`, not `torch.jit.script`."
    elif framework == "PyTorch":
        remedy = "Rewrite that part of the model with other operators, or pass a converter in `custom_convert_map`."
    elif framework == "ONNX":
        remedy = (
            "Export again with that part decomposed into simpler operators (unroll a recurrent layer), try another "
            "opset, or add a converter to the importer's `_get_convert_map`."
        )
    else:
        remedy = "Replace those operators in the model, cut the graph before them, or export the model through ONNX."
    return Advice(
        f"The {framework} importer has no converter for {listed(names) or 'an operator'}",
        f"The model may be valid: this TVM does not translate all of it, and a later one might. {remedy}",
        fault="tvm",
    )


@rule("unsupported-attribute", "frontend-converter")
def unsupported_attribute(evidence: Evidence) -> Advice | None:
    """The importer knows the operator, but not this attribute or this form of it."""
    refused = failing_frame(evidence, r"/frontend/(?!nn/)") and re.search(
        r"(?i)not (?:yet |currently )?(?:supported|implemented)|unsupported|only supports?|must be a? ?constant",
        message(evidence),
    )
    need(refused or error_type(evidence).startswith("OpAttribute"))
    need(not any(map(evidence.advice, ("no-converter", "weights-unaligned"))))
    return Advice(
        f"The {_framework(evidence)} importer does not handle this form of the operator",
        f"Its converter said: {quoted(message(evidence))} Change that setting in the model and export again. Where an "
        "input has to be a constant, fix the input shapes and fold constants before importing.",
        fault="tvm",
        confidence="medium",
    )


@rule("converter-broke", "frontend-converter", last_resort=True)
def converter_broke(evidence: Evidence) -> Advice | None:
    """An importer's own code failed while it converted the model."""
    frame = evidence.frame(r"(?:relay|relax|nnvm)/frontend/(?!nn/)")
    named = evidence.search(r"Error converting operator (\w+)")
    need((frame or named) and error_type(evidence) and evidence.report.layer not in ("user", "type-inference"))
    line = f" at {code(statement(frame))}" if statement(frame) else ""
    key = evidence.search(r"KeyError: (.+)")
    cause = (
        f"It looked up {code(key[1])}: an attribute, tensor or type that the model lacks or the converter never saw."
        if key
        else "The model has a form that the converter does not expect, often from a newer framework or opset."
    )
    return Advice(
        f"The {_framework(evidence)} importer broke in {code(frame.function if frame else need(named)[1])}",
        f"It raised {code(error_type(evidence))}{line}. {cause} Validate the model with the framework's own tools, "
        "then export it with fixed input shapes and a framework version or opset of about this TVM's age.",
        fault="unknown",
        confidence="low",
        frame=frame,
    )


def _framework(evidence: Evidence) -> str:
    words = {title.lower().removeprefix("py"): title for title in _FRAMEWORKS}
    frame = evidence.frame(rf"frontend/.{{0,20}}(?:{'|'.join(words)})")
    named = evidence.search(r"frontend:? (\w+)|aten::")
    place = (frame.file or "").partition("frontend")[2] if frame else (named[1] or "torch") if named else ""
    return next((title for word, title in words.items() if word in place.lower()), "model")
