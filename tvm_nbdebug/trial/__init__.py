"""Work that may crash or change things, done in another process: isolate, verify, reduce and run (docs/trials.md)."""


class TrialError(Exception):
    """A trial cannot be made. The message says why, in words for the user."""
