"""The path by which earlier plugins import `fix`."""

from tvm_nbdebug.fixes.fixing import fix

__all__ = ["fix"]
