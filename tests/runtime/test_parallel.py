import threading

import pytest

from onetui.ir import Error
from onetui.runtime import parallel, threads


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 3)
    monkeypatch.setattr(parallel, "free_memory", lambda: 1 << 50)
    monkeypatch.setattr(parallel, "_WORTH_A_THREAD", -1)


def test_samples_after_the_second_run_at_once_and_come_in_order():
    together = threading.Barrier(3, timeout=20)

    def work(number):
        if number > 1:
            together.wait()
        return number

    assert list(parallel.over_samples(work, range(8))) == list(range(8))


def test_the_calling_thread_works_too():
    together = threading.Barrier(3, timeout=20)

    def work(_):
        together.wait()
        return threading.current_thread()

    assert threading.current_thread() in set(parallel.in_parallel(work, range(3)))


def test_it_reads_only_a_few_items_ahead():
    started = []
    for number in parallel.in_parallel(lambda n: started.append(n) or n, range(100)):
        assert max(started) < number + 6


def test_the_earliest_items_error_is_raised():
    later_failed = threading.Event()

    def work(number):
        if number == 0:
            later_failed.wait(20)
        later_failed.set()
        raise Error(f"sample {number}")

    with pytest.raises(Error, match="sample 0"):
        list(parallel.in_parallel(work, range(9)))


def test_without_memory_to_spare_one_thread_does_it_all(monkeypatch):
    monkeypatch.setattr(parallel, "free_memory", lambda: 1 << 20)
    used = parallel.in_parallel(lambda _: threading.current_thread(), range(9))
    assert set(used) == {threading.current_thread()}
