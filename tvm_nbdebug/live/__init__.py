"""A running program's failure as a `Scene` that rules can question, and as a report."""
