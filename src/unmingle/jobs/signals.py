"""Ctrl-C and its kin as a request to finish, for a run that has no other end."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 15.0  # Seconds after the first signal from which another has its usual effect.


@contextmanager
def finishing_on_signals(finish: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Call `finish` on Ctrl-C, SIGTERM or a hang-up, unless this is not the main thread.

    Gives a function that lets the signal which has come, if any, have its usual effect after all.
    """
    first: list[tuple[int, float]] = []
    numbers = [signal.SIGINT, signal.SIGTERM] if _is_main_thread() else []
    if numbers and hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # Under `nohup` the run goes on.

    def give_way() -> None:
        if first:
            raise (
                KeyboardInterrupt if first[0][0] == signal.SIGINT else SystemExit(128 + first[0][0])
            )

    def handle(number: int, _: object) -> None:
        if not first:
            first.append((number, time.monotonic()))
            finish()
        elif time.monotonic() > first[0][1] + PATIENCE:
            give_way()

    with ExitStack() as handlers:
        for number in numbers:
            if (previous := signal.getsignal(number)) is not None:  # Or it could not be put back.
                signal.signal(number, handle)
                handlers.callback(signal.signal, number, previous)
        yield give_way


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
