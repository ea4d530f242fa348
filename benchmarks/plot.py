"""Plots a saved run, with no GPU: `python -m benchmarks.plot results.json FOLDER`."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.harness import OURS
from benchmarks.report import Record
from benchmarks.sweep.summary import Timing, grouped, timings

# For each group that is plotted: the title, the x axis, and the panels in a row.
FIGURES = {
    "sizes": ("Flat arrays, kernel time", "elements", 3),
    "shapes": ("1 GiB of float32 in two dimensions", "columns", 2),
    "segments": ("1 GiB of float32 in equal segments", "segment length", 4),
}
STYLES: dict[str, dict[str, Any]] = {
    "copy": {"label": "device copy", "color": "0.45", "linestyle": "--"},
    OURS: {"label": OURS, "color": "#0072b2", "marker": "o", "linewidth": 2, "zorder": 3},
    "cub": {"label": "CUB", "color": "#e69f00", "marker": "s"},
    "torch": {"label": "PyTorch", "color": "#d55e00", "marker": "^", "linestyle": ":"},
    "cupy": {"label": "CuPy", "color": "#009e73", "marker": "v", "linestyle": ":"},
    "jax": {"label": "JAX", "color": "#cc79a7", "marker": "D", "linestyle": ":"},
}
# A count need not read its input, so its share of copy speed has no ceiling.
HIGHEST_SHARE = 110


def draw_panel(axes: Axes, records: list[Record]) -> None:
    for library, style in STYLES.items():
        points = sorted(
            (record["point"][1], record["moved"] / record["seconds"][library] / 1e9)
            for record in records
            if library in record["seconds"]
        )
        if points:
            axes.plot(*zip(*points, strict=True), markersize=4, **style)
    axes.set_xscale("log", base=2)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def draw_figure(curves: dict[str, list[Record]], title: str, x_label: str, width: int) -> Figure:
    width = min(width, len(curves))
    height = -(-len(curves) // width)
    figure = Figure(figsize=(max(4.2 * width, 7), 2.9 * height + 0.8), layout="constrained")
    panels = figure.subplots(height, width, sharey=True, squeeze=False).flatten()
    legend: dict[object, Line2D] = {}
    for axes, (name, records) in zip(panels, curves.items(), strict=False):
        draw_panel(axes, records)
        axes.set(title=name, xlabel=x_label)
        legend |= {line.get_label(): line for line in axes.lines}
    for axes in panels[len(curves) :]:
        axes.remove()
    panels[0].set_ylim(bottom=0)
    figure.suptitle(title)
    figure.supylabel("GB/s, of the bytes that must move", fontsize="medium")
    figure.legend(handles=[*legend.values()], loc="outside lower center", ncols=6, frameon=False)
    return figure


def draw_sweep(cases: list[Timing], title: str) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    whole, by_kind = figure.subplots(1, 2, sharex=True)
    shares = [case.share for case in cases]
    whole.hist(shares, range(0, HIGHEST_SHARE + 1, 2), color=STYLES[OURS]["color"])
    whole.set(ylabel="calls")
    for kind, group in grouped(cases, "kind").items():
        by_kind.ecdf([case.share for case in group], label=kind, linewidth=1)
    by_kind.ecdf(shares, label="all", color="black", linewidth=2)
    by_kind.set(ylabel="fraction of calls at or below", xlim=(0, HIGHEST_SHARE))
    if beyond := sum(share > HIGHEST_SHARE for share in shares):
        whole.text(0.02, 0.94, f"Off the scale to the right: {beyond}", transform=whole.transAxes)
    by_kind.legend(frameon=False, loc="upper left")
    for axes in (whole, by_kind):
        axes.set(xlabel="share of copy speed, %")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title)
    return figure


def plot_all(run: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    gpus = [gpu["name"] for gpu in run["machine"]["pygpucoll"]["gpus"]]
    figures = {}
    for group, (title, x_label, width) in FIGURES.items():
        curves = defaultdict(list)
        for record in run["cases"]:
            if record["name"].startswith(f"{group}/") and record["point"] and "seconds" in record:
                curves[record["point"][0]].append(record)
        if curves:
            figures[group] = draw_figure(curves, ", ".join([title, *gpus[:1]]), x_label, width)
    if cases := timings(run["cases"]):
        figures["sweep"] = draw_sweep(cases, ", ".join([f"{len(cases):,} random calls", *gpus[:1]]))
    for group, figure in figures.items():
        figure.savefig(folder / f"{group}.png", dpi=110)
        print(folder / f"{group}.png")


if __name__ == "__main__":
    plot_all(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
