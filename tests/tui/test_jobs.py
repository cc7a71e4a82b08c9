import threading
import time

from onetui.runtime.context import check_stop
from onetui.runtime.progress import counting
from support.driving import driving


def until_set(began, released):
    def job(stop):
        began.set()
        while not released.is_set():
            check_stop(stop)
            time.sleep(0.001)
        return "finished"

    return job


async def test_a_newer_request_stops_a_background_job_and_no_other():
    began, released, answers = threading.Event(), threading.Event(), []
    async with driving() as driver:
        jobs = driver.screen.jobs
        jobs.start("other", until_set(threading.Event(), released), answers.append)
        jobs.start("work", until_set(began, threading.Event()), answers.append, urgent=False)
        while not began.is_set():
            await driver.pilot.pause(0.01)
        jobs.start("work", lambda stop: "newer", answers.append, urgent=False)
        for _ in range(500):
            if not answers:
                await driver.pilot.pause(0.01)
        released.set()
        assert answers == ["newer"]
        await driver.press()
        assert answers == ["newer", "finished"]


async def test_a_slow_job_shows_its_count():
    began, released = threading.Event(), threading.Event()

    def job(stop):
        for number in counting(range(1, 13), "sample"):
            if number == 3:
                until_set(began, released)(stop)

    async with driving() as driver:
        driver.screen.jobs.start("comparing", job, print)
        await driver.until("comparing: sample 3 of 12")
        released.set()


async def test_a_bug_in_showing_a_result_is_a_message(monkeypatch):
    monkeypatch.delenv("ONETUI_TRACEBACK", raising=False)
    async with driving() as driver:
        driver.screen.jobs.start("work", lambda stop: {}, lambda found: found["gone"])
        assert "KeyError" in await driver.press()
