"""Heavy work, done in a niced process of its own so that it cannot delay a frame, a keep-alive or Stop."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

NICENESS = 10
POLL_S = 0.1

Answer = TypeVar("Answer")

_places = threading.Semaphore(2)


def run_elsewhere(function: Callable[..., Answer], *arguments: Any, check: Callable[[], None] | None = None) -> Answer:
    """Returns or raises what `function` does; all must pickle. `check` is called meanwhile, and ends it by raising."""
    order: bytes | None = pickle.dumps((function, arguments))
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with _places, subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    reply = child.communicate(order, timeout=POLL_S if check else None)[0]
                    break
                order = None
                if check:
                    check()
        finally:
            child.kill()
    if not reply or child.returncode:
        raise ChildProcessError(f"the process for {function.__name__} ended with status {child.returncode}")
    answer, error = pickle.loads(reply)
    if error:
        raise error
    return answer


def _run_errand() -> None:
    os.nice(NICENESS)
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints is no reply
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            pickle.dump((function(*arguments), None), replies)
        except Exception as error:
            error.add_note(traceback.format_exc())
            pickle.dump((None, error), replies)


if __name__ == "__main__":
    _run_errand()
