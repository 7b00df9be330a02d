import threading

import pytest

from unmingle.jobs.outputs.feeding import BACKLOG, writer_thread


def test_items_are_consumed_in_order_on_another_thread_and_never_pile_up():
    consumed = []
    with writer_thread(lambda item: consumed.append((item, threading.get_ident()))) as hand_over:
        for item in range(200):
            hand_over(item)
            assert item - len(consumed) < BACKLOG
    items, threads = zip(*consumed, strict=True)
    assert items == tuple(range(200))
    assert threading.get_ident() not in threads


def test_an_error_on_the_last_item_still_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), writer_thread(lambda item: 1 / item) as hand_over:
        hand_over(0)
