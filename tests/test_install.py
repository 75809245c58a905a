"""The product as a user installs it, outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.cells import MALI
from tests.kernel import started_kernel

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "test"],
    ):
        run("git", *command, cwd=folder)
    return folder


def test_installing_changes_none_of_colabs_pins():
    lines = (CHECKOUT / "tests" / "colab-requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    required = [Requirement(text) for text in re.findall(r'"(ip[^"]*)"', (CHECKOUT / "pyproject.toml").read_text())]
    assert {requirement.name for requirement in required} == {"ipykernel", "ipython", "ipywidgets"}
    assert all(pins[requirement.name] in requirement.specifier for requirement in required)


@pytest.mark.relay
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_gives_the_mali_report(repository, tmp_path, origin):
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (requirement,) = tmp_path.glob("*.whl")
    venv.create(environment := tmp_path / "environment")
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # TVM and Jupyter are borrowed. Their folder's .pth files, which point at the checkout, are not read.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    with started_kernel(tmp_path, python=python) as kernel:
        assert str(packages) in kernel.check("import tvm_nbdebug\ntvm_nbdebug.__file__").value
        assert kernel.run(f"%%tvmdebug\n{MALI}").report.hints[0].id == "fallback-does-not-fit"
    assert "fallback-does-not-fit" in run(environment / "bin" / "tvm-nbdebug", "hints")
    assert (packages / "tvm_nbdebug" / "report.schema.json").exists()
    assert list(environment.glob("share/jupyter/labextensions/tvm-nbdebug/static/remoteEntry*.js"))
