"""Passes: TVM's, the user's, and those that hand work to another compiler."""
