import pytest

from tvm_nbdebug.trace.symbols import is_native, native_frame


@pytest.mark.parametrize(
    ("signature", "function"),
    [
        ("tvm::relay::ExprFunctor<tvm::Type (tvm::Expr const&)>::VisitExpr(tvm::Expr const&)", "tvm::relay::ExprFunctor::VisitExpr"),
        ("virtual const tvm::ffi::Any& tvm::ffi::Seq::operator[](int64_t) const", "tvm::ffi::Seq::operator[]"),
        ("void tvm::contrib::sort<float, int>(DLTensor*) [clone .isra.0]", "tvm::contrib::sort"),
        ("tvm::runtime::TVMPODValue_::operator int() const", "tvm::runtime::TVMPODValue_::operator int"),
        ("tvm::tir::(anonymous namespace)::Checker::Run[abi:cxx11]()", "tvm::tir::Checker::Run"),
        ("tvm::Module::Get(int) const::{lambda(int)#3}::operator()(int) const", "tvm::Module::Get::{lambda}"),
        ("std::_Function_handler<void (int), tvm::tir::Lower(bool)::{lambda(int)#1}>::_M_invoke(int&&)", "tvm::tir::Lower::{lambda}"),
        ("tvm::runtime::TypedPackedFunc<void (tvm::runtime::A", "tvm::runtime::TypedPackedFunc"),
        ("_ZN3tvm5relay9", "tvm::relay::…"),
        ("_ZN3tvm5relay9transfo", "tvm::relay::…"),
        ("_ZN4dmlc15LogMessageFatalD2Ev", "dmlc::LogMessageFatal::~LogMessageFatal"),
        ("_ZNK3tvm9transform4PassclENS_8IRModuleE", "tvm::transform::Pass::operator()"),
        ("_ZNSt17_Function_handlerIFvN3tvm", "std::_Function_handler::…"),
        ("_Z5buildi", "build"),
        ("_ZN3t", "_ZN3t"),
        ("", "<unknown>"),
    ],
)  # fmt: skip
def test_short_names(signature, function):
    frame = native_frame(signature)
    assert frame.function == function
    assert (frame.signature or frame.function) == (signature or function)


def test_unknown_places_are_left_empty():
    frame = native_frame("main", "<unknown>", 0)
    assert (frame.file, frame.line) == (None, None)


def test_cython_counts_as_python_and_its_generated_code_as_native():
    assert not is_native("tvm/_ffi/_cython/./base.pxi", "tvm._ffi._cy3.core.CALL")
    assert is_native("tvm/ffi/cython/core.cpp", "__pyx_pw_call")
    assert is_native("<unknown>", "TVMFFIFunctionCall")
