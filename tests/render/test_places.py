import pytest

from tvm_nbdebug.render.places import location, upstream_url
from tvm_nbdebug.report import Frame


def frame_in(file, layer="tir"):
    return Frame("python", "f", file, 7, layer)


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("/env/lib/python3.11/site-packages/tvm/topi/nn/dense.py", "tvm/topi/nn/dense.py:7"),
        ("/env/site-packages/tvm-0.8-py3.7.egg/tvm/relay/build_module.py", "tvm/relay/build_module.py:7"),
        ("/src/tvm/python/tvm/te/operation.py", "tvm/te/operation.py:7"),
        ("D:\\a\\tvm\\src\\tir\\op\\op.cc", "src/tir/op/op.cc:7"),
        ("/b/src/relax/op/tensor/../op_common.h", "src/relax/op/op_common.h:7"),
        ("/usr/lib/python3.10/runpy.py", "python3.10/runpy.py:7"),
        ("train.py", "train.py:7"),
    ],
)
def test_a_path_is_shown_from_the_root_of_its_package(file, shown):
    assert location(frame_in(file)) == shown


def test_a_frame_without_a_file_is_placed_by_its_cell_or_library():
    assert location(Frame("python", "<module>", "/tmp/1.py", 4, cell=2)) == "Cell [2], line 4"
    assert location(Frame("native", "f", library="/opt/libtvm.so")) == "libtvm.so"


@pytest.mark.parametrize(
    ("file", "path"),
    [("/env/site-packages/tvm/te/tensor.py", "python/tvm/te/tensor.py"), ("/b/src/ir/expr.cc", "src/ir/expr.cc")],
)
def test_a_frame_of_a_release_links_upstream(file, path):
    assert upstream_url(frame_in(file), "0.19.0") == f"https://github.com/apache/tvm/blob/v0.19.0/{path}#L7"


@pytest.mark.parametrize(
    ("frame", "version"),
    [
        (frame_in("/b/src/ir/expr.cc"), "0.20.dev0"),
        (frame_in("/b/src/ir/expr.cc"), "0.19.0/../../x"),
        (frame_in("/b/src/ir/expr.cc", layer="user"), "0.19.0"),
        (frame_in("/b/3rdparty/tvm-ffi/src/ffi/error.cc"), "0.27.0"),
        (frame_in("/env/site-packages/onnx/checker.py"), "0.19.0"),
        (frame_in("/env/site-packages/tvm/../../../x.py"), "0.19.0"),
    ],
)
def test_no_link_is_made_where_the_line_may_differ_upstream(frame, version):
    assert upstream_url(frame, version) is None
