"""Real models from Hugging Face, each from its failing cell to right numbers by Investigate and its fix alone.

`python -m benchmarks.real_models [NAME ...]` runs those for the installed TVM. It needs `transformers`, and downloads
about 1.2 GB.
"""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.timing import timed_kernel
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import Report

_RELAX = """
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
result = vm["main"](*map(tvm.runtime.tensor, feed.values()))
actual = (result if hasattr(result, "numpy") else result[0]).numpy()
"""
_ONNX = """
import numpy as np, onnx, onnxruntime, tvm
from huggingface_hub import hf_hub_download
"""
_EXPECTED = "expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]"

_TORCH = """
import numpy as np, resource, torch, transformers, tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program
"""
#: The fix must also hold at another length than the one that it was exported with.
_EXPORTED = """
model, length = Logits(), {1: torch.export.Dim("length", min=2, max=60)}
with torch.no_grad():
    program = torch.export.export(model, (ids, *more), dynamic_shapes=(length, *[None] * len(more)))
    feed = {str(index): tensor.numpy() for index, tensor in enumerate([ids[:, :-2], *more])}
    expected = model(ids[:, :-2], *more).numpy()
"""
_MEMORY = "resource.getrusage(resource.RUSAGE_{}).ru_maxrss"

#: For each: whether it is for Relay, the cell that loads it, and the cell that fails.
MODELS = {
    "piper": (
        False,
        f"""{_ONNX}
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

model = onnx.load(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
# With both noise scales at 0, the voice is the same each time.
phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2]])
feed = dict(input=phonemes, input_lengths=np.array([11]), scales=np.array([0, 1, 0], "float32"))
{_EXPECTED}""",
        f"mod = from_onnx(model){_RELAX}",
    ),
    "gpt2": (
        False,
        _TORCH
        + """
class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gpt = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()

    def forward(self, ids):
        return self.gpt(ids, use_cache=False).logits

model, ids = Logits(), torch.tensor([[464, 2068, 7586, 21831, 18045, 625]])
program, feed, expected = torch.export.export(model, (ids,)), {"ids": ids.numpy()}, model(ids).detach().numpy()
""",
        f"mod = from_exported_program(program){_RELAX}",
    ),
    "smollm2": (
        False,
        f"""{_TORCH}
class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        self.lm = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="bfloat16")

    def forward(self, ids):
        return self.lm(ids, use_cache=False).logits.float()

ids, more = torch.tensor([[504, 3575, 282, 4649, 314, 7042]]), []
{_EXPORTED}""",
        f"mod = from_exported_program(program){_RELAX}",
    ),
    "whisper": (
        False,
        f"""{_TORCH}
whisper = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").eval()

class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = whisper.decoder

    def forward(self, ids, heard):
        hidden = self.decoder(ids, encoder_hidden_states=heard, use_cache=False).last_hidden_state
        return hidden @ self.decoder.embed_tokens.weight.T

torch.manual_seed(0)
ids, more = torch.tensor([[50258, 50259, 50359, 50363, 2425, 11]]), [torch.randn(1, 1500, 384)]
{_EXPORTED}""",
        f"mod = from_exported_program(program){_RELAX}",
    ),
    "minilm-int8": (
        True,
        f"""{_ONNX}
from tvm import relay

whole = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
whole = onnx.shape_inference.infer_shapes(whole)
ids = np.array([[101, 7592, 2088, 2003, 2307, 999, 2748, 102]])
feed = dict(input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
model = onnx.utils.Extractor(whole).extract_model(list(feed), ["/encoder/layer.0/output/LayerNorm/Add_1_output_0"])
{_EXPECTED}""",
        """
mod, params = relay.frontend.from_onnx(model, shape={name: array.shape for name, array in feed.items()})
with tvm.transform.PassContext(opt_level=3):
    executable = relay.vm.compile(mod, target="llvm", params=params)
actual = tvm.runtime.vm.VirtualMachine(executable, tvm.cpu()).run(**feed).numpy()
""",
    ),
}


def is_repaired(name: str) -> bool:
    _, loading, failing = MODELS[name]
    with timed_kernel() as kernel:
        kernel.patience = 3600
        kernel.check(f"import resource\n{loading}")
        assert kernel.run(f"%%tvmdebug\n{failing}").report, "this TVM needs no repair"
        report = kernel.run("%tvmdebug investigate --timeout 3000").report
        searching, memory = (float(kernel.check(text).value) for text in ("_times[-1]", _MEMORY.format("CHILDREN")))
        print(to_text(report), flush=True)
        if not report.hints[0].fix:
            return False
        kernel.check(report.hints[0].fix.code)
        building, own = (float(kernel.check(text).value) for text in ("_times[-1]", _MEMORY.format("SELF")))
        print(f"{name}: Investigate took {searching:.0f} s, {searching / building:.1f} times the fixed cell's time")
        print(f"{name}: its largest process took {memory / own:.1f} times the kernel's memory")
        error = float(kernel.check("float(np.abs(actual - expected).max() / np.abs(expected).max())").value)
        print(f"{name}: the fix is off by {error:.1e} of the largest output", flush=True)
        comparison = kernel.check("%tvmdebug compare --timeout 3000").report.comparison
    print(f"{name}: Compare says {comparison.verdict}. {comparison.summary}", flush=True)
    # Each of bfloat16's roundings is 4e-3. Piper's random nodes leave Compare no output to judge.
    return error < (0.1 if name == "smollm2" else 1e-3) and (comparison.verdict == "agrees" or name == "piper")


def is_kokoro_repaired() -> bool:
    """By `tvm-nbdebug check`."""
    import numpy as np
    from huggingface_hub import hf_hub_download

    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype("float32")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(inputs := Path(folder) / "inputs.npz", np.array([[0, 50, 83, 0]]), style, np.float32([2]))
        options = ["--inputs", inputs, "--format", "json", "--timeout", "7200"]
        done = subprocess.run([sys.executable, "-m", "tvm_nbdebug", "check", model, *options], stdout=subprocess.PIPE)
    report = Report.from_json(json.loads(done.stdout))
    print(to_text(report), flush=True)
    return bool(report.hints and report.hints[0].fix and report.hints[0].fix.status == "matches")


if __name__ == "__main__":
    has_relay = (Path(find_spec("tvm").origin).parent / "relay").is_dir()
    usual = [name for name, (for_relay, *_) in MODELS.items() if for_relay == has_relay] + ["kokoro"] * (not has_relay)
    results = [is_kokoro_repaired() if name == "kokoro" else is_repaired(name) for name in sys.argv[1:] or usual]
    sys.exit(not all(results))
