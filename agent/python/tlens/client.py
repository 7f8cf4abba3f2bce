"""Asks a collector what the `tlens` command asks. Get a Client from tlens.connect().

Each answer is a list of rows, as in the command's JSON. A row's type names the fields that most
programs need, and the row holds all the others too. Times are in nanoseconds.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from . import _filters
from ._filters import Filter
from ._transports import Call, Error, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Client", "CoverageWarning", "Diff", "Error", "Filter", "Table"]

Row = TypeVar("Row")


class CoverageWarning(UserWarning):
    """An answer lacks some data, or nothing matched. Its `coverage` has the details."""


class Run(TypedDict):
    name: str
    job: str
    labels: dict[str, str]
    state: Literal["running", "complete", "partial"]
    start_ns: int
    end_ns: int
    gpus: list[str]
    launches: int
    total_ns: int


class Kernel(TypedDict):
    name: str
    launches: int
    untimed: int
    estimated: int
    total_ns: int
    share: float
    mean_ns: int
    p50_ns: int
    p99_ns: int
    rank: int | None
    host: str
    run: str
    start_ns: int


class Operator(TypedDict):
    name: str
    module: str
    file: str
    line: int
    phase: str
    calls: int
    total_ns: int
    share: float
    share_of_peak: float


class KernelChange(TypedDict):
    name: str
    base_name: str
    verdict: Literal["slower", "faster", "same", "new", "gone", "not_comparable"]
    ratio: float | None
    cost_ns: int
    cost_share: float
    causes: list[str]


class Waste(TypedDict):
    kind: str
    text: str
    remedy: str
    cost_share: float
    file: str
    line: int
    saving_ns: int


class IdleCause(TypedDict):
    cause: str
    name: str
    share: float
    step_ns: int
    file: str
    line: int
    function: str


class Regression(TypedDict):
    kind: str
    job: str
    run: str
    start_ns: int
    cost_share: float
    causes: list[str]
    kernels: list[KernelChange]


class Finding(TypedDict):
    id: str
    kind: str
    kernel: str
    file: str
    line: int
    count: int
    message: str


class Table(list[Row]):
    """The main rows of an answer. `answer` has all of its JSON."""

    def __init__(self, rows: Iterable[Row], row_type: type[Row], answer: dict[str, Any]) -> None:
        super().__init__(rows)
        self.answer = answer
        self.coverage: dict[str, Any] = answer.get("coverage") or {}
        self._columns = list(row_type.__annotations__)

    def to_pandas(self) -> Any:
        """A pandas.DataFrame, in which a nested field has a name such as "labels.commit"."""
        import pandas

        return (
            pandas.json_normalize(list(self)) if self else pandas.DataFrame(columns=self._columns)
        )


class Diff(Table[KernelChange]):
    """A verdict, and a row for each kernel of either side."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer["kernels"], KernelChange, answer)
        self.verdict: Literal["regressed", "improved", "unchanged", "not_comparable"]
        self.verdict = answer["verdict"]
        self.summary: str = answer["summary"]
        self.ratio: float | None = answer["ratio"]  # Of wall times, for the same work.
        self.work_ratio: float | None = answer["work_ratio"]
        self.causes: list[str] = answer["causes"]  # Costliest first.

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.verdict}: {self.summary}".rstrip(": "), *self.causes])


def _words(names: str | Iterable[str]) -> list[str]:
    return re.findall(r"[^,\s]+", names if isinstance(names, str) else ",".join(names))


def _warn(answer: dict[str, Any]) -> None:
    """Says what the command would say on stderr, so that missing data is not taken for none."""
    texts = [
        f"nothing matched; for the {it['filter']}, try {', '.join(it['names'])}"
        if it["filter"] not in ("time", "elsewhere")
        else f"nothing matched, but other runs would: {', '.join(it['names'])}"
        for it in answer.get("suggestions", ())
    ]
    coverage = answer.get("coverage") or {}
    if coverage.get("partial"):
        texts.append("the data is partial; the answer's `coverage` says what is missing")
    elif not texts and "suggestions" in answer and coverage.get("runs") == 0:
        texts.append("no run matched")
    for text in texts:
        warnings.warn(f"tlens: {text}", CoverageWarning, stacklevel=4)


class Client:
    """It holds no connection, so there is nothing to close, and threads may share it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def _ask(self, call: Call) -> dict[str, Any]:
        answer = self._transport(call)
        _warn(answer)
        return answer

    def runs(self, *, limit: int = 0, **filter: Unpack[Filter]) -> Table[Run]:
        """The matching runs, newest first."""
        call = _call("runs", "Query/Runs", filter, limit=limit)
        call.request["with_pace"] = filter.get("run") is not None
        answer = self._ask(call)
        return Table(answer["runs"], Run, answer)

    def query(
        self,
        kernel: str = "",
        *,
        by: str | Iterable[str] = (),
        class_: str = "",
        sort: str = "",
        limit: int = 0,
        **filter: Unpack[Filter],
    ) -> Table[Kernel]:
        """Where GPU time went, for kernels with `kernel` in their name.

        `by` takes kernel, class, build, site, shape, scope, rank, host, run and time. Copies and
        memsets are in `answer["copies"]`.
        """
        options: dict[str, Any] = {"kernel": kernel, "by": _words(by), "class": class_}
        call = _call("query", "Query/Kernels", filter, sort=sort, limit=limit, **options)
        if set(options["by"]) & {"operator", "module", "line", "phase"}:
            raise ValueError("to group by operator, module, line or phase, call operators()")
        call.request["with_operators"] = bool(kernel) and not options["by"]
        answer = self._ask(call)
        return Table(answer["kernels"], Kernel, answer)

    def operators(
        self, *, by: str | Iterable[str] = "operator", limit: int = 0, **filter: Unpack[Filter]
    ) -> Table[Operator]:
        """GPU time by operator, module, line or phase, for runs that have operators."""
        answer = self._ask(_call("query", "Query/Kernels", filter, by=_words(by), limit=limit))
        if answer["operators"] is None:
            raise ValueError("operators() groups by operator, module, line or phase")
        return Table(answer["operators"]["rows"], Operator, answer)

    def diff(self, base: str | Iterable[str], run: str, *, kernel: str = "") -> Diff:
        """What is slower in `run`, and why.

        A base is a run, a label ("branch=main"), a time range ("7d..1d") or "previous".
        """
        bases = _words(base)
        words = ["diff", *_filters.flags({"kernel": kernel or None}), "--", ",".join(bases), run]
        request = {"run": run, "kernel": kernel, **_filters.diff_bases(bases)}
        return Diff(self._ask(Call(words, "Judge/Diff", request)))

    def why(self, run: str | None = None, *, job: str | None = None) -> Table[Waste]:
        """What a run loses, costliest first. Without `run`, it takes the latest."""
        answer = self._ask(_why_call(run, job))
        return Table(answer["causes"], Waste, answer)

    def idle(self, run: str | None = None, *, job: str | None = None) -> Table[IdleCause]:
        """What a run's GPUs wait for, costliest first. Each share is of the wall time.

        Stacks and the host's counters are in `answer["host"]`.
        """
        answer = self._ask(_why_call(run, job))
        host = answer.get("host")
        if not host or host["at_most"]:
            text = "are only upper bounds" if host else "are not known"
            warnings.warn(f"tlens: the causes of idle time {text}", CoverageWarning, stacklevel=2)
        return Table(host["causes"] if host else [], IdleCause, answer)

    def regressions(self, **filter: Unpack[Filter]) -> Table[Regression]:
        """What got slower and still is. Ranks that lag are in `answer["stragglers"]`."""
        answer = self._ask(_call("regressions", "Judge/Regressions", filter))
        return Table(answer["regressions"], Regression, answer)

    def findings(self, *, kernel: str = "", **filter: Unpack[Filter]) -> Table[Finding]:
        """Sanitizers' reports, GPU faults and advice."""
        answer = self._ask(_call("findings", "Findings/List", filter, kernel=kernel))
        return Table(answer["findings"], Finding, answer)


def _call(command: str, method: str, filter: Any, **options: Any) -> Call:
    """Each of `options` has the same name as a flag and in the request."""
    given = {name: value for name, value in options.items() if value}
    words, message = _filters.translate(filter)
    return Call([command, *words, *_filters.flags(given)], method, {"filter": message, **given})


def _why_call(run: str | None, job: str | None) -> Call:
    call = _call("why", "Judge/Why", {"job": job})
    if run is not None:
        call.words.extend(["--", run])
        call.request["filter"]["run"] = run
    return call
