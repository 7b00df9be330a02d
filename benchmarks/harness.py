"""What the benchmarks share: options, timing, tables and JSON."""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

Row = Mapping[str, Any]


class Benchmark:
    """Runs the parts named on the command line. Each returns rows, printed as a Markdown table."""

    def __init__(self, description: str, parts: Mapping[str, Callable[..., Sequence[Row]]]) -> None:
        self._parts = parts
        self.parser = argparse.ArgumentParser(description=description)
        self.parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
        self.parser.add_argument("--json", type=Path, help="also write the figures here")
        self.parser.add_argument("--repeats", type=int, default=3, help="timings to take")

    def run(self) -> None:
        options = self.parser.parse_args()
        if unknown := set(options.parts) - set(self._parts):
            self.parser.error(f"no such part: {', '.join(unknown)}")
        machine = (
            f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
        )
        print(machine)
        results: dict[str, Any] = {"machine": machine}
        for name in options.parts or self._parts:
            results[name] = self._parts[name](options)
            print(f"\n{self._parts[name].__doc__}\n\n{_table(results[name])}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1), encoding="utf-8")


def race(
    entrants: Mapping[str, Callable[[], object]],
    repeats: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each entrant's best time in seconds. They take turns, so that a slow spell hits them all."""
    best = dict.fromkeys(entrants, float("inf"))
    for _ in range(repeats):
        for name, entrant in entrants.items():
            started = clock()
            entrant()
            best[name] = min(best[name], clock() - started)
    return best


def run_python(
    *arguments: object, stdin: BinaryIO | None = None, **environment: str
) -> tuple[float, float]:
    """Run a new interpreter. Returns its seconds, and its peak resident megabytes (on Linux)."""
    # A child's peak starts from its parent's size, so a small process stands between the two.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    started = time.perf_counter()
    kibibytes = int(subprocess.check_output(command, stdin=stdin, env=os.environ | environment))
    return time.perf_counter() - started, kibibytes * 1024 / 1e6


def _table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(column, "")) for column in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if 0.01 <= abs(value) < 1:
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
