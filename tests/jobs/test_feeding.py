import threading

import pytest

from unmingle.jobs.outputs.feeding import BACKLOG, feeding, writer_thread
from unmingle.jobs.record import RunLog


def test_items_are_consumed_in_order_on_another_thread_and_never_pile_up():
    consumed = []
    with writer_thread(lambda item: consumed.append((item, threading.get_ident()))) as hand_over:
        for item in range(200):
            hand_over(item)
            assert item - len(consumed) < BACKLOG
    items, threads = zip(*consumed, strict=True)
    assert items == tuple(range(200))
    assert threading.get_ident() not in threads


@pytest.mark.parametrize(
    ("shape", "threads", "is_threaded"),
    [
        ((240, 320), 2, False),
        ((240, 320), 8, True),
        ((480, 640), 2, True),
        ((2160, 3840), 1, False),
    ],
)
def test_outputs_get_threads_only_where_those_pay(shape, threads, is_threaded):
    used = set()
    consumers = {"mask": lambda _: used.add(threading.get_ident())}
    with feeding(consumers, iter("abc"), shape, RunLog(), threads) as fed:
        assert list(fed) == list("abc")
    assert (used != {threading.get_ident()}) == is_threaded


def test_an_error_on_the_last_item_still_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), writer_thread(lambda item: 1 / item) as hand_over:
        hand_over(0)
