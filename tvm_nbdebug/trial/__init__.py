"""The values that every search works on, and the confined process that a trial runs in. It knows no TVM."""

UNSENT = "cannot be sent to a fresh process"


class TrialError(Exception):
    """A trial cannot be made. The message says why, in words for the user."""


class NoFailureError(TrialError):
    """A search was asked for, and nothing has failed."""


class InapplicableError(Exception):
    """A change, a cut or a repair does not apply to this program. Any other exception of ours is a fault."""


class WrongResultError(Exception):
    """A run has no right outputs, whatever numbers it gave. The message says why."""
