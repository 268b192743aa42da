"""Waiting for a condition, in place of sleeping."""

import time

# Seconds to wait for something that should happen at once. Generous, since machines are loaded.
PATIENCE = 20


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true value of condition(). `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return value
