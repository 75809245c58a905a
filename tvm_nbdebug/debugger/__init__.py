"""Assembles reports and keeps their jobs, for the notebook, the API and the command line alike. It needs no IPython.

`reports` makes a report, `kept` holds what it came from, `searches` runs a search on that, and `host` runs a cell in a
copy of the user's process.
"""
