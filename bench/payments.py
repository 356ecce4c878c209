"""Card payments on a fixed schedule: what is sent, which result each must get, and how long after it was due."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engines import EngineError, Row

RATE = 10_000
CARDS = 200_000
LIMITS = {f"account-{n}": 200 + n % 800 for n in range(10_000)}
ACCOUNTS = len(LIMITS) + 100  # some have no limit
MOST_TRIES = 3


@dataclass(frozen=True, slots=True)
class Payment:
    id: int
    card: str
    account: str
    amount: int
    tries: int  # this and the next are of the card, up to and with this payment
    total: int

    def line(self) -> str:
        value = f'{{"id":{self.id},"card":"{self.card}","account":"{self.account}","amount":{self.amount}}}'
        return f"{self.card} {value}\n"


def running_sum(payment: Payment) -> Row:
    return {"id": payment.id, "total": payment.total}


def verdict(payment: Payment) -> Row:
    """As examples/card-payments/live.sql gives it, in a run shorter than its frame of ten minutes."""
    allowed = LIMITS.get(payment.account)
    if allowed is None:
        words = "decline: unknown account"
    elif payment.total > allowed:
        words = "decline: over the limit"
    else:
        words = "decline: too many tries" if payment.tries > MOST_TRIES else "approve"
    return {
        **running_sum(payment),
        "card": payment.card,
        "amount": payment.amount,
        "allowed": allowed,
        "verdict": words,
    }


@dataclass(frozen=True, slots=True)
class Trip:
    """From a payment's place in the schedule to its result's arrival, in seconds of `time.monotonic`."""

    due: float
    arrived: float


def arrivals(payments: Sequence[Payment], lines: Iterable[str], model: Callable[[Payment], Row]) -> list[float]:
    """When each payment's result arrived, by the lines of kafka_load. Each must have exactly one, and the right one."""
    awaited = {payment.id: payment for payment in payments}
    times = {}
    for line in lines:
        micros, _, value = line.partition(" ")
        result = json.loads(value)
        payment = awaited.pop(result.get("id"), None)
        if not payment:
            raise EngineError(f"the result {value} came twice, or is of no payment")
        if result != model(payment):
            raise EngineError(f"the result {value} should be {model(payment)}")
        times[payment.id] = int(micros) / 1e6
    if awaited:
        raise EngineError(f"{len(awaited):,} of {len(payments):,} payments got no result")
    return [times[payment.id] for payment in payments]


@dataclass
class Till:
    """Pays into the topic `payments` at `address`, and expects what `model` gives in the topic `results`."""

    program: Path
    address: str
    results: str
    model: Callable[[Payment], Row]
    source: random.Random = field(default_factory=lambda: random.Random(1))
    paid: int = 0
    tries: Counter[int] = field(default_factory=Counter)
    totals: Counter[int] = field(default_factory=Counter)

    def next_payment(self) -> Payment:
        card, amount = self.source.randrange(CARDS), self.source.randint(1, 150)
        self.paid += 1
        self.tries[card] += 1
        self.totals[card] += amount
        account = f"account-{card % ACCOUNTS}"
        return Payment(self.paid, f"card-{card}", account, amount, self.tries[card], self.totals[card])

    def pay(self, count: int, rate: int = RATE) -> list[Trip]:
        payments = [self.next_payment() for _ in range(count)]
        command = [str(self.program), self.address, "payments", self.results, str(rate)]
        events = "".join(map(Payment.line, payments))
        done = subprocess.run(command, input=events, stdout=subprocess.PIPE, text=True, check=True)
        start, *lines = done.stdout.splitlines()
        times = arrivals(payments, lines, self.model)
        return [Trip(int(start) / 1e6 + n / rate, arrived) for n, arrived in enumerate(times)]
