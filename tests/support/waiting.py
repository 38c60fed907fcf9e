import time


def wait_until(condition, timeout=30, interval=0.02):
    """Return the condition's first true value, or fail."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"{condition} was still {value!r} after {timeout} s")
        time.sleep(interval)
    return value
