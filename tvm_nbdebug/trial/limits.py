"""Tells an error that only a trial's limits caused from one that the cell would meet anywhere."""

import re

from tvm_nbdebug.trial import UNSENT

UNCONFINED = "this system cannot confine a trial, so it runs only calls to TVM and NumPy"
#: How an action that a trial may not take shows: a file outside its folder, a socket, a connection that was cut.
_REFUSED = re.compile(r"Permission denied|Operation not permitted|non-socket|Cannot create socket|[Cc]onnect\w* .*fail")


def limit_behind(error: BaseException) -> str | None:
    """The limit that may have caused this error, as a clause for the user."""
    if UNSENT in str(error):
        return str(error)
    return "a trial cannot reach your files or a board" if _REFUSED.search(str(error)) else None
