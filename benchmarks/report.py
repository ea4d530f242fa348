"""Results as text. `python -m benchmarks.report FILE` prints a saved run again."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.harness import OURS, Result
from benchmarks.sweep import summary as sweep

Record = dict[str, Any]
FAILURES_REPEATED = 10


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.4g}{unit}"
    return f"{seconds * 1e6:.4g}us"


def outcome(record: Record) -> str:
    for trouble in ("failed", "skipped"):
        if trouble in record:
            return trouble
    met = [met for _, met in record["verdicts"]]
    if False in met:
        return "missed"
    return "met" if met and None not in met else "unjudged"


def line(record: Record) -> str:
    name = f"{record['name']:<44}"
    if (trouble := outcome(record)) in ("failed", "skipped"):
        return f"{name} {trouble.upper()}: {record[trouble]}"
    seconds, marks = record["seconds"], record["marks"]
    parts = [f"{duration(seconds[OURS]):>8}"] if seconds else []
    if "copy" in seconds:
        parts.append(f"{seconds['copy'] / seconds[OURS]:4.0%} of copy")
    if best := Result(seconds).best_rival():
        parts.append(f"{best} {duration(seconds[best])}")
    parts += [f"{key}={value}" for key, value in record["facts"].items()]
    words = {True: "ok", False: "MISSED", None: "unjudged"}
    parts += [f"[{text} {words[met]}]" for text, met in record["verdicts"]]
    parts += [f"({rival} {mark})" for rival, mark in marks.items()]
    return " ".join([name, *parts])


def summary(records: list[Record]) -> str:
    groups: dict[str, Counter[str]] = {}
    for record in records:
        groups.setdefault(record["name"].split("/")[0], Counter())[outcome(record)] += 1
    totals = (
        f"{group:<12}" + ", ".join(f"{count} {word}" for word, count in sorted(counts.items()))
        for group, counts in groups.items()
    )
    failures = [line(record) for record in records if "failed" in record][:FAILURES_REPEATED]
    return "\n".join([*sweep.summary(records), *failures, *totals])


if __name__ == "__main__":
    saved = json.loads(Path(sys.argv[1]).read_text())
    print(saved["machine"], *map(line, saved["cases"]), summary(saved["cases"]), sep="\n")
