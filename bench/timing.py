"""Times two callables against each other on a noisy machine."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import TypeVar
from unittest import mock

import numpy as np

RATIO_CAP = 3.0
AGREEMENT = 1.10  # The most that the ratios from the two halves of a measurement may differ.
SLOW_CALL_ALLOWANCE = 6

Call = Callable[[], object]
Rounds = list[list[float]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Method:
    rounds: int = 10
    seconds: float = 0.1  # Of one side in one round.
    attempts: int = 3  # The most sets of rounds that an odd measurement gets.

    def for_call_of(self, seconds: float) -> "Method":
        """With fewer rounds, where two calls a round would take far longer than the rounds are meant to."""
        affordable = int(SLOW_CALL_ALLOWANCE * self.rounds * self.seconds / (2 * seconds))
        return self if affordable >= self.rounds else Method(max(2, affordable), self.seconds, attempts=1)


@dataclass(frozen=True)
class Timing:
    first: float  # Seconds.
    second: float
    steady: bool


def settle() -> None:
    """Waits until no worker spins, so that one runtime's idle threads do not slow the next."""
    step = 0.01
    for _ in range(50):
        before = time.process_time()
        time.sleep(step)
        if time.process_time() - before < step / 10:
            return


def sample(call: Call, seconds: float) -> list[float]:
    """The time of each call over a round. There are at least two, because the first finds the caches cold."""
    times: list[float] = []
    clock = time.perf_counter
    end = stop = clock()
    stop += seconds
    while end < stop or len(times) < 2:
        start = clock()
        call()
        end = clock()
        times.append(end - start)
    return times


def tenth_percentile(rounds: Rounds) -> float:
    return float(np.percentile(np.concatenate(rounds), 10))


def halves_agree(first: Rounds, second: Rounds) -> bool:
    middle = len(first) // 2
    halves = (slice(middle), slice(middle, None))
    ratios = [tenth_percentile(first[half]) / tenth_percentile(second[half]) for half in halves]
    return max(ratios) <= AGREEMENT * min(ratios)


def interleave(first: Call, second: Call, method: Method) -> Timing:
    """Alternates rounds of the two. While the halves of the measurement disagree it adds more, and keeps them all."""
    rounds: tuple[Rounds, Rounds] = ([], [])
    for _ in range(method.attempts):
        for _ in range(method.rounds):
            for call, times in zip((first, second), rounds, strict=True):
                settle()
                times.append(sample(call, method.seconds))
        if steady := halves_agree(*rounds):
            break
    return Timing(tenth_percentile(rounds[0]), tenth_percentile(rounds[1]), steady)


def capped_mean(ratios: Iterable[float]) -> float:
    """The geometric mean, with a cap so that one layer that a peer has not tuned cannot carry it."""
    return statistics.geometric_mean(min(ratio, RATIO_CAP) for ratio in ratios)


def in_fresh_process(job: Callable[[], Result], environment: Mapping[str, str] | None = None) -> Result:
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment or {}), ProcessPoolExecutor(1, context) as executor:
        return executor.submit(job).result()
