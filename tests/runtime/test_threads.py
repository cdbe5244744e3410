import _thread
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from zs3d_jax.io.memo import threaded_property
from zs3d_jax.io.prefetch import prefetched
from zs3d_jax.runtime.threads import WAITING_PER_THREAD, ahead


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_results_keep_their_order(count):
    assert list(ahead(str, range(count), threads=3)) == [str(number) for number in range(count)]


def test_little_is_started_before_it_is_wanted_and_nothing_after_an_error():
    started = []
    with pytest.raises(ZeroDivisionError):
        list(ahead(lambda number: started.append(number) or 1 / number, range(1000), threads=2))
    assert len(started) <= 2 * WAITING_PER_THREAD + 1


def test_blas_has_one_thread_in_pools_and_gets_its_own_back():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = threads()
        nested = ahead(lambda _: [*ahead(threads, range(2)), threads()], range(3))
        assert list(nested) == [[{1}] * 3] * 3 and threads() == before


def test_prefetching_keeps_one_item_ahead_and_passes_errors_on():
    made = []
    items = prefetched(made.append(number) or 1 / (3 - number) for number in range(9))
    assert next(items) == 1 / 3 and len(made) <= 2
    assert [next(items), next(items)] == [1 / 2, 1]
    with pytest.raises(ZeroDivisionError):
        next(items)
    assert list(prefetched([None, 0])) == [None, 0]


def test_two_instances_work_out_a_property_at_once_and_each_keeps_it():
    both = threading.Barrier(2, timeout=20)

    class Room:
        @threaded_property
        def description(self):
            return both.wait()

    rooms = [Room(), Room()]
    assert sorted(ahead(lambda room: room.description, rooms, threads=2)) == [0, 1]
    assert sorted(room.description for room in rooms) == [0, 1]


def test_an_interrupt_does_not_wait_for_running_items_and_their_own_items_stop():
    running, release, ended, pictures = threading.Barrier(3, timeout=20), threading.Event(), [], []

    def room(number):
        try:
            running.wait()
            release.wait(20)
            list(ahead(pictures.append, range(9)))
        finally:
            ended.append(threading.current_thread())
            running.wait()

    def interrupt():
        running.wait()
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        list(ahead(room, range(5), threads=2))
    assert not ended
    release.set()
    running.wait()
    assert len(ended) == 2 and not pictures
