import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from zs3d_jax.runtime.inference import Batcher
from zs3d_jax.runtime.threads import usable_cores


def test_calls_that_wait_share_a_batch_and_each_gets_its_own_answer():
    count, batches, all_came = 2 * usable_cores() + 20, [], threading.Event()

    def double(batch):
        batches.append(batch)
        while (
            len(batcher._waiting) + sum(len(set(one[:, 0])) for one in batches) < count
            and not all_came.is_set()
        ):
            all_came.wait(0.01)
        all_came.set()
        return 2 * batch

    batcher = Batcher(double, 8)
    with ThreadPoolExecutor(count) as pool:
        assert [one[0] for one in pool.map(batcher, np.arange(count)[:, None])] == list(
            range(0, 2 * count, 2)
        )
    assert {len(batch) for batch in batches} == {8} and len(batches) <= 2 * usable_cores() + 3


def test_an_error_reaches_every_caller():
    batcher = Batcher(lambda batch: 1 / 0, 4)
    with ThreadPoolExecutor(9) as pool:
        for call in [pool.submit(batcher, np.zeros(1)) for _ in range(9)]:
            with pytest.raises(ZeroDivisionError):
                call.result(10)
