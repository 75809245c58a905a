"""The example in docs/extending.md works as an installed package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

LOG = """Traceback (most recent call last):
  File "/opt/site-packages/acme_npu/compiler.py", line 40, in place
RuntimeError: ACME-17: needs 640 kB of SRAM, has 512
"""


def test_a_plugin_adds_a_hint_and_a_layer_and_a_broken_one_costs_only_itself(tmp_path):
    manual = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
    (tmp_path / "acme_hints.py").write_text(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0])
    (metadata := tmp_path / "acme-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tvm_nbdebug]\nbroken = no_such_module\nacme = acme_hints\n")
    command = [sys.executable, "-m", "tvm_nbdebug", "explain", "-", "--format", "json"]
    done = subprocess.run(
        command, input=LOG, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    report = json.loads(done.stdout)
    assert (report["layer"], report["hints"][0]["id"]) == ("codegen", "acme-sram")
    assert "640" in report["hints"][0]["title"]
    assert "could not load the plugin broken" in done.stderr
