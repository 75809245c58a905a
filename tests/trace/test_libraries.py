import json

import pytest

from tvm_nbdebug.trace import libraries
from tvm_nbdebug.trace.libraries import is_library


def test_what_a_distribution_records_is_a_library_wherever_it_lies(tmp_path):
    (tmp_path / "acme-1.0.dist-info").mkdir()
    (tmp_path / "acme-1.0.dist-info" / "RECORD").write_text('acme/nn/layers.py,sha256=0,1\n\n"a,b.py",,\n')
    assert is_library(str(tmp_path / "acme" / "nn" / "layers.py"))
    assert is_library(str(tmp_path / "a,b.py"))
    assert not is_library(str(tmp_path / "model.py"))


def test_a_project_in_development_is_the_users_even_in_a_folder_named_tvm(tmp_path):
    (tmp_path / "tvm" / "nets.egg-info").mkdir(parents=True)
    (tmp_path / "tvm" / "nets.egg-info" / "SOURCES.txt").write_text("nets.py\n")
    assert not is_library(str(tmp_path / "tvm" / "nets.py"))


@pytest.mark.parametrize("module", [json, pytest, libraries])
def test_python_its_packages_and_the_debugger_are_libraries(module):
    assert is_library(module.__file__)
