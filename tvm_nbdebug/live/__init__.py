"""A running program as a `Scene` that rules can question, and as parts of a report. It changes nothing."""
