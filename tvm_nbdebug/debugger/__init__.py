"""Assembles reports and keeps their jobs, for the notebook, the API and the command line alike. It needs no IPython.

`reports` makes a report and `tuning` the note on a tuning run. `kept` holds what a report came from, `searches` runs a
search on that, `sending` takes it to a fresh process, and `host` runs a cell in a copy of the user's process.
"""
