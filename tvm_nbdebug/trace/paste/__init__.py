"""Undoes what terminals, loggers, forums and editors do to a log."""

MAX_LINE = 8000
