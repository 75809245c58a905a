"""Writing a model: its functions, parameters and script."""
