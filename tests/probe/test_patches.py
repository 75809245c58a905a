import inspect
import sys
from contextlib import closing

from tvm_nbdebug.probe.patches import Patches


def scale(value, factor=2, *, offset=1):
    return value * factor + offset


def test_a_wrapper_is_seen_through_every_name_and_by_none_afterwards():
    imported_early = scale
    with closing(Patches()) as patches:
        patches.wrap(scale, lambda original, *args, **kwargs: -original(*args, **kwargs))
        imported_meanwhile = scale
        assert (imported_early(3), scale(3, offset=0)) == (-7, -6)
        assert str(inspect.signature(scale)) == "(value, factor=2, *, offset=1)"
    assert imported_meanwhile(3) == 7


def test_a_hook_waits_for_its_import_and_one_that_fails_costs_only_itself(tmp_path, monkeypatch, caplog):
    (tmp_path / "late_module.py").write_text("answer = 1")
    monkeypatch.syspath_prepend(tmp_path)
    finders = list(sys.meta_path)
    with closing(Patches()) as patches:
        patches.after_import("late_module", lambda module: module.missing)
        patches.after_import("late_module", lambda module: patches.set(module, "answer", 2))
        import late_module

        assert late_module.answer == 2
    del sys.modules["late_module"]
    assert (late_module.answer, sys.meta_path) == (1, finders)
    assert "cannot watch late_module" in caplog.text
