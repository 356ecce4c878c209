"""A Celery application. As a script it gives a worker its tasks, and prints what came of them."""

import time

from celery import Celery, states

app = Celery("celery_tasks", backend="rpc://")  # CELERY_BROKER_URL says where the server is


@app.task
def area(width, depth):
    return width * depth


@app.task(bind=True)
def stubborn(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0)
    return self.request.retries


@app.task
def clock():
    return time.time()


if __name__ == "__main__":
    print("results:", [call.get() for call in [area.delay(width, 3) for width in range(20)]][-3:])
    print("chain:", (area.s(2, 3) | area.s(7))().get())
    print("retries:", stubborn.delay().get())
    failed = area.delay("wide", "deep")
    print("failure:", type(failed.get(propagate=False)).__name__, failed.state == states.FAILURE)

    # More tasks wait for their time than the worker prefetches, so it must raise its prefetch to reach the next.
    for _ in range(20):
        clock.apply_async(countdown=600)
    start = time.time()
    print("countdown kept:", clock.apply_async(countdown=0.3).get() >= start + 0.3)
    print("ping:", app.control.ping(limit=1, timeout=100))
