"""What one run of the benchmark covers."""

from dataclasses import dataclass

from bench.cases import Case
from bench.timing import Method


@dataclass(frozen=True)
class Plan:
    suite: list[Case]
    exports: list[Case]
    held_out: list[Case]
    folder: list[Case]
    threads: list[int]
    method: Method

    @property
    def brief_method(self) -> Method:
        """For the sections that go over the whole suite again."""
        return Method(max(2, self.method.rounds * 6 // 10), self.method.seconds * 0.7, attempts=2)
