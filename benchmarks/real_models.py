"""Real models from Hugging Face, each from its failing cell to right numbers by Investigate and its fix alone.

`python -m benchmarks.real_models [NAME ...]` runs those for the installed TVM. It needs `transformers`, and downloads
about 450 MB.
"""

import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from tests.kernel import started_kernel
from tvm_nbdebug.render.text import to_text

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
        """
import numpy as np, torch, transformers, tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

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
    with tempfile.TemporaryDirectory() as folder, started_kernel(Path(folder)) as kernel:
        kernel.patience = 3600
        kernel.check(loading)
        assert kernel.run(f"%%tvmdebug\n{failing}").report, "this TVM needs no repair"
        started = time.monotonic()
        report = kernel.run("%tvmdebug investigate --timeout 3000").report
        print(f"{to_text(report)}\n{name}: Investigate took {time.monotonic() - started:.0f} s", flush=True)
        if not report.hints[0].fix:
            return False
        kernel.check(report.hints[0].fix.code)
        error = float(kernel.check("float(np.abs(actual - expected).max() / np.abs(expected).max())").value)
    print(f"{name}: the fix is off by {error:.1e} of the largest output", flush=True)
    return error < 1e-3


if __name__ == "__main__":
    has_relay = (Path(find_spec("tvm").origin).parent / "relay").is_dir()
    names = sys.argv[1:] or [name for name, (for_relay, *_) in MODELS.items() if for_relay == has_relay]
    sys.exit(not all([is_repaired(name) for name in names]))  # noqa: C419 (each must run)
