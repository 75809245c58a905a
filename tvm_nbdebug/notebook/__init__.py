"""The magics and IPython's events: wiring only. Modules that only a report needs are imported when one is made."""
