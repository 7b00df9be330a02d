"""The bytes of a pipe, as a file whose reading can be stopped even while the pipe is silent."""

import os
import time
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Thread

BLOCK = 2**16  # Bytes: what a pipe usually holds.
BACKLOG = 1024  # Blocks read ahead, so that a camera is not held up while a background is fitted.
POLL = 0.2  # Seconds between two looks at whether to stop.
# Seconds after a stop. Ctrl-C reaches an encoder too, which then sends the frames that it holds.
SILENCE = 0.5  # A pipe ends if it sends nothing for so long.
LINGER = 4.0  # One that goes on ends after this, as soon as none of it is waiting.
GRACE = 5.0  # What is waiting is read for so long.
LONGEST_STEP = 0.125  # Seconds of those that a frame can use up. Kernels compile in a dozen frames.


class Inflow:
    """Reads a file descriptor from the first `read` on, and never closes it."""

    def __init__(self, descriptor: int) -> None:
        self.head = b""
        """The first bytes, where formats sign their name."""
        self.is_stopped = False
        self.is_cut_off = False
        """Whether a stop has left some of the stream unread."""
        self._descriptor, self._blocks, self._rest = descriptor, Queue[bytes](BACKLOG), b""
        self._has_ended, self._stopped_at, self._spent, self._counted_to = False, 0.0, 0.0, 0.0
        # Nothing wakes a thread that reads a silent pipe, so the process must not wait for it.
        self._thread = Thread(target=self._fill, name="unmingle-pipe", daemon=True)

    def gives_up(self) -> bool:
        """Whether to leave what is at hand, because the time since `stop` is up."""
        if self.is_stopped:
            now = time.monotonic()
            self._spent += min(now - self._counted_to, LONGEST_STEP)
            self._counted_to, self.is_cut_off = now, self._spent > GRACE
        return self.is_cut_off

    def stop(self) -> None:
        """End soon, as if the pipe had. This takes no lock, so a signal's handler may call it."""
        self._stopped_at = self._counted_to = time.monotonic()
        self.is_stopped = True

    def close(self) -> None:
        self._has_ended = True

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, as soon as there are any. None at all is the end."""
        if self._thread.ident is None:
            self._thread.start()
        asked = time.monotonic()
        while not (self._rest or self._has_ended):
            with suppress(Empty):
                self._rest = self._blocks.get(timeout=POLL)
                self._has_ended = not self._rest or (bool(self.head) and self.gives_up())
            if self.is_stopped and self._blocks.empty():
                now = time.monotonic()
                is_silent = not self._rest and now > max(asked, self._stopped_at) + SILENCE
                self._has_ended |= is_silent or now > self._stopped_at + LINGER
        data, self._rest = self._rest[:size], self._rest[size:]
        self.head += data[: max(64 - len(self.head), 0)]
        return data

    def _fill(self) -> None:
        block = b"\0"
        while block and not self._has_ended:
            block = self._next_block()
            while not self._has_ended:
                with suppress(Full):
                    self._blocks.put(block, timeout=POLL)
                    break

    def _next_block(self) -> bytes:
        while not self._has_ended:
            try:
                return os.read(self._descriptor, BLOCK)
            except BlockingIOError:  # Whoever shares the pipe has made it non-blocking.
                time.sleep(POLL / 20)
            except OSError:  # Such as a socket that is reset, which is its end.
                break
        return b""
