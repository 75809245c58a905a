"""Exporting a library, and loading it somewhere else."""

import re
import shutil
from pathlib import Path

from tvm_nbdebug.dialects.elf import architecture_of, usual_name
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.targets import parse_target
from tvm_nbdebug.fixes.edits import last_build
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer


@fixes("wrong-linker")
def link_for_the_target(_: Evidence, scene: Scene) -> Offer:
    call, build = need(scene.user_call), last_build(scene)
    path = need(call.argument(0) if call.name == "export_library" else None)
    target = parse_target(target_text(build.arguments.get("target")) or "") if build else None
    if target and shutil.which(compiler := f"{target.get('mtriple')}-g++"):
        return offer(scene, call.set("cc", literal(compiler)))
    text = call.source.text_of(path)
    archive = re.sub(r"\.so(?=[\"'])", ".tar", text) if re.search(r"\.so[\"']", text) else f'f"{{{text}}}.tar"'
    caveat = "It writes the object files as a .tar, which `load_module` links on the device."
    return offer(scene, call.source.replace(path, archive), caveat=caveat)


@live_rule("not-uploaded", "library-load")
def not_uploaded(evidence: Evidence, scene: Scene) -> Advice | None:
    """An RPC session was asked to load a library that is on this machine only."""
    live, call = need(scene.frame(r"^tvm\.rpc\.client:load_module")), need(scene.user_call)
    need(evidence.search(r"cannot find file|No such file|cannot open shared object") and not _uploaded(scene))
    name = Path(live.locals["path"]).name
    paths = {key: value for key, value in scene.program.namespace.items() if isinstance(value, str | Path)}
    named = (key for key, path in paths.items() if not key.startswith("_") and str(path).endswith(name))
    here = literal(name) if Path(name).is_file() else None
    local = need(next((key for key in named if Path(paths[key]).is_file()), here))
    session = call.source.text_of(call.node.func).removesuffix(".load_module")
    upload = f"{session}.upload({local if isinstance(paths.get(local, ''), str) else f'str({local})'})"
    return Advice(
        f"{code(name)} has not been uploaded",
        f"A session's `load_module` looks in the session's own temporary folder, and the file is only on this side. "
        f"Call {code(upload)} first.",
        fix=offer(scene, call.source.insert_before(call.node, upload), call.set("path", literal(name))),
    )


@live_rule("uploaded-for-other-machine", "library-load")
def uploaded_for_other_machine(_: Evidence, scene: Scene) -> Advice | None:
    """An RPC server cannot load a library that was uploaded, and that is for another architecture than this one."""
    path = need(_uploaded(scene))
    wanted = need(architecture_of(path))
    need(wanted != usual_name())
    return Advice(
        f"{code(path.name)} is compiled for {wanted}, and the server cannot load it",
        f"It was uploaded. Check that the server runs on an {wanted} machine, and not on one like this "
        f"{usual_name()} one. For a `.tar` it also needs a compiler, to link it. Its own output has the reason.",
        confidence="medium",
        retells="rpc-remote-error",
    )


def _uploaded(scene: Scene) -> Path | None:
    """The local file that was uploaded under the name that the failing `load_module` was given."""
    name = Path(need(scene.frame(r"^tvm\.rpc\.client:load_module")).locals["path"]).name
    given = [call.arguments.get("data") for call in scene.recording.calls_to("rpc.upload")]
    paths = (Path(data) for data in given if isinstance(data, str | Path))
    return next((path for path in paths if path.name == name and path.is_file()), None)
