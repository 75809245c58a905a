"""Passes that were skipped, or that left their work half done."""

import ast
import re

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.edits import with_passes, without_passes, written_anywhere
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code, listed, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up

_INFER = "relay.transform.InferType()"
_NO_OFFLOAD = "Nothing is offloaded: TVM compiles these operators itself."
_PARTITIONING = (
    *("MergeComposite", "AnnotateTarget", "MergeCompilerRegions", "PartitionGraph"),
    *("FuseOpsByPattern", "MergeCompositeFunctions", "RunCodegen"),
)


@live_rule("needed-pass-disabled", "op-strategy-gap", r"FTVM\w+|TOpPattern")
def needed_pass_disabled(_: Evidence, scene: Scene) -> Advice | None:
    """`disabled_pass` names the pass that rewrites an operator which has no implementation of its own."""
    node, context = need(scene.culprit), need(scene.last_call_to("PassContext"))
    written = need(context.argument("disabled_pass"))
    disabled = look_up(written, scene.variables) or ()
    needed = "QnnCanonicalize" if node.label.startswith("qnn.") else "SimplifyInference"
    need(needed in disabled)
    return Advice(
        f"{code(node.label)} needs {code(needed)}, which is disabled",
        "That pass is not an optimisation: it rewrites this operator into ones that can be compiled. Take it out of "
        "`disabled_pass`.",
        fix=offer(scene, context.source.replace(written, literal([name for name in disabled if name != needed]))),
    )


@live_rule("pass-skipped", "pass-internal-check", on_success=True)
def pass_skipped(_: Evidence, scene: Scene) -> Advice | None:
    """`ConvertLayout` stood in a `Sequential` that ran below its `opt_level`, so it did nothing."""
    need(not any(run.name == "ConvertLayout" for run in scene.recording.passes))
    for call in scene.recording.calls_to("pass"):
        members = [member.info for member in getattr(call.args[0], "passes", ())]
        level = next((int(info.opt_level) for info in members if info.name == "ConvertLayout"), 0)
        if level > int(call.context.opt_level) and "ConvertLayout" not in map(str, call.context.disabled_pass):
            written = scene.written(call)
            header = f"with tvm.transform.PassContext(opt_level={level}):"
            return Advice(
                "`ConvertLayout` did not run",
                f"A `Sequential` skips passes above the context's `opt_level`. That is {int(call.context.opt_level)} "
                f"here, and `ConvertLayout` needs {level}.",
                fix=offer(scene, written.source.enclose(written.node, header) if written else None),
            )
    return None


@live_rule("disabled-pass-misspelt", "pass-internal-check", on_success=True)
def disabled_pass_misspelt(_: Evidence, scene: Scene) -> Advice | None:
    """A name in `disabled_pass` is a near miss for a pass that then ran."""
    contexts = (call.context for call in scene.recording.calls.values() if call.context is not None)
    ran = {run.name for run in scene.recording.passes}
    program = "".join(source.text for source in scene.program.all_sources)
    passes = [call.args[0] for call in scene.recording.calls_to("pass")]
    for outer in passes:
        passes += getattr(outer, "passes", ())
    own = {*(str(each.info.name) for each in passes), *re.findall(r"(?:def |class |name ?= ?[\"'])([\w.]+)", program)}
    homes = ("relay._transform", "relax.transform", "tir.transform", "tirx.transform", "s_tir.transform")
    for name in sorted({str(name) for context in contexts for name in context.disabled_pass} - own):
        short = name.rpartition(".")[2]
        is_known = any(scene.tvm.get_global_func(f"{home}.{short}", allow_missing=True) is not None for home in homes)
        unprefixed = next((other for other in ran if other.endswith(f".{name}")), None)
        meant = None if is_known else unprefixed or nearest(name, ran, cutoff=0.85)
        if meant and re.sub(r"\d", "", meant) != re.sub(r"\d", "", name):  # another number is another pass
            title = f"{code(name)} is not a pass, so {code(meant)} still ran"
            explanation = f"TVM ignores a name in `disabled_pass` that it does not know. Did you mean {code(meant)}?"
            changes = f"{meant} no longer runs." if meant in own else None  # TVM's own keep the results
            edits = scene.respell(name, meant)
            return Advice(title, explanation, fix=offer(scene, edits, caveat=changes, alters_results=bool(changes)))
    return None


@live_rule("layout-key-ignored", "pass-internal-check", on_success=True)
def layout_key_ignored(_: Evidence, scene: Scene) -> Advice | None:
    """Relax's `ConvertLayout` was given an operator's Relay name, without `relax.`, so it converts nothing."""
    for call in scene.recording.calls_to("relax.ConvertLayout"):
        known = set(map(str, scene.tvm.ir.Op.list_op_names()))
        if key := next((key for key in call.arguments["desired_layouts"] if f"relax.{key}" in known), None):
            explanation = f"Relax's operators are named with a prefix, so write {code(f'relax.{key}')}."
            return Advice(f"`ConvertLayout` ignores {code(key)}", explanation, respelling=(key, f"relax.{key}"))
    return None


@live_rule("composite-left-over", "byoc", dialect="relay")
def composite_left_over(evidence: Evidence, scene: Scene) -> Advice | None:
    """Functions from `MergeComposite` reached the ordinary build. The hint names their patterns."""
    need(evidence.report.layer == "te-compiler" and evidence.search(r"(?i)primitive func"))
    attributes = (node.expr.attrs for node in scene.graph.nodes if node.label == "function")
    patterns = need([str(dict(attrs)["Composite"]) for attrs in attributes if attrs and "Composite" in dict(attrs)])
    compiler = patterns[0].partition(".")[0]
    return Advice(
        f"No code generator has claimed {listed(patterns)}",
        "`MergeComposite` only wraps matched operators in functions, which TVM's own code generators cannot lower. "
        f"To offload them, go on with `AnnotateTarget` for {code(compiler)}, `MergeCompilerRegions` "
        "and `PartitionGraph`. To let TVM compile them, inline them again with `DefuseOps`.",
        fix=offer(scene, with_passes(scene, _INFER, "relay.transform.DefuseOps()"), caveat=_NO_OFFLOAD),
    )


@fixes("external-codegen-missing")
def do_not_partition(_: Evidence, scene: Scene) -> Offer:
    return offer(scene, *without_passes(scene, *_PARTITIONING), caveat=_NO_OFFLOAD)


@live_rule("kernel-layout-missing", "pass-internal-check")
def kernel_layout_missing(evidence: Evidence, scene: Scene) -> Advice | None:
    """`ConvertLayout` was given one layout for a convolution, where it takes two. The hint names the other."""
    need(evidence.advice("layout-list-too-short") or evidence.advice("argument-type"))
    edits, pairs = [], {}
    for source, table in written_anywhere(scene, lambda node: isinstance(node, ast.Dict)):
        for key, value in zip(table.keys, table.values, strict=True):
            name, given = str(look_up(key, {})), look_up(value, {})
            layout = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
            if "nn.conv" in name and isinstance(layout, str) and (kernel := vocabulary().kernel_layout(layout)):
                pairs[name] = [layout, kernel]
                edits.append(source.replace(value, literal(pairs[name])))
    return Advice(
        "`ConvertLayout` needs a kernel layout too",
        f"Give each convolution a list of two layouts, data then kernel: {code(literal(need(pairs)))}.",
        fix=offer(scene, *edits),
        culprit=next(iter(scene.graph.operators(*(name.removeprefix("relax.") for name in pairs))), None),
    )


@fixes("layout-not-implemented")
def convert_layout(evidence: Evidence, scene: Scene) -> Offer:
    node, live = need(scene.culprit), scene.stack[-1]
    need(vocabulary().dialect == "relay" and "kernel_layout" in node.attributes)
    data, kernel = node.attributes["data_layout"], node.attributes["kernel_layout"]
    statement = live.statement()
    needed = re.match(r"assert kernel_layout == '(\w+)'", ast.unparse(statement)) if statement else None
    for call in scene.calls_named("ConvertLayout"):  # the user asked for this layout: ask for the other
        asked = [n for n in ast.walk(call.node) if isinstance(n, ast.Constant) and n.value == kernel]
        if needed and asked:
            return offer(scene, *(call.source.replace(written, literal(needed[1])) for written in asked))
    channels_first = {3: "NCW", 4: "NCHW", 5: "NCDHW"}.get(len(data))
    layouts = [data, needed[1]] if needed else [channels_first, "default"]
    convert = f"relay.transform.ConvertLayout({literal({node.label: layouts})})"
    return offer(scene, with_passes(scene, _INFER, convert)) if layouts[0] else None
