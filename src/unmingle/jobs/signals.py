"""Handling Ctrl-C and its kin for a while, and taking them as a request to finish."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 15.0  # Seconds after the first signal from which another has its usual effect.


@contextmanager
def handling(numbers: Iterable[int], handle: Callable[[int], None]) -> Iterator[None]:
    """Give these signals to `handle` within the block, unless this is not the main thread."""
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as handlers:
        for number in numbers if is_main else ():
            # A handler that was set from C is None, and could not be put back.
            if (previous := signal.getsignal(number)) is not None:
                signal.signal(number, lambda received, _: handle(received))
                handlers.callback(signal.signal, number, previous)
        yield


def leave(number: int) -> None:
    """End by an exception, as Ctrl-C does, so that a run can clear away its staging folder."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def finishing_on_signals(finish: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Call `finish` on Ctrl-C, SIGTERM or a hang-up, for a run that has no other end.

    Gives a function that lets the signal which has come, if any, have its usual effect after all.
    """
    first, first_time = 0, 0.0
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)  # Under `nohup` it is ignored, and the run goes on.

    def give_way() -> None:
        if first:
            leave(first)

    def handle(number: int) -> None:
        nonlocal first, first_time
        if not first:
            first, first_time = number, time.monotonic()
            finish()
        elif time.monotonic() > first_time + PATIENCE:
            give_way()

    with handling(numbers, handle):
        yield give_way
