"""A process that crashes cannot be asked anything, so it keeps a record, and another process makes the report."""
