"""One line that says what a trial is doing."""

import time


class Progress:
    """Rewrites its line in place with the seconds so far, and wipes it at the end of the `with` block."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._doing = self._shown = ""

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print(f"\r{' ' * len(self._shown)}\r", end="", flush=True)

    def say(self, doing: str) -> None:
        self._doing = doing
        self.tick()

    def tick(self) -> None:
        line = f"{self._doing} · {time.monotonic() - self._started:.0f} s".ljust(len(self._shown))
        if line != self._shown:
            print(f"\r{line}", end="", flush=True)
            self._shown = line
