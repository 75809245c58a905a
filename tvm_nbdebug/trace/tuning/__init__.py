"""A tuning run's trials, counted by task and by cause, from a running tuner or from the files that it left."""
