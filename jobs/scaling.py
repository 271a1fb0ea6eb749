"""The scaling experiment that scaling.sbatch starts. It needs nothing but Python.

One model is trained, and `predict` is then timed with it. Strong scaling maps the whole region at each rank count. Weak
scaling gives each rank the same share of its rows.
"""

import argparse
import csv
import json
import math
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

COLOURS = {"strong": "#1f6fb2", "weak": "#d9730d"}


class Result(NamedTuple):
    experiment: str
    ranks: int
    pixels: int
    seconds: float
    speedup: float
    efficiency: float


def run(arguments: argparse.Namespace, stage: str, ranks: int, output: Path, *settings: str) -> Any:
    command = [*shlex.split(arguments.launcher), "-n", str(ranks), arguments.program, stage, arguments.config]
    for setting in (f"output={output}", *settings):
        command += ["--set", setting]
    subprocess.run(command, check=True)
    return json.loads((output / "summary.json").read_text())


def measure(arguments: argparse.Namespace) -> list[Result]:
    most, trained = arguments.most_ranks, arguments.folder / "trained"
    grid = run(arguments, "train", most, trained)["grid"]
    left, _, right, top = grid["bounds"]
    settings = ["compare=null", f"model={json.dumps({'path': str(trained / 'model.h5')})}"]
    results: list[Result] = []
    for experiment in COLOURS:
        for ranks in sorted({most, *(2**power for power in range(most.bit_length()))}):
            rows = max(grid["height"] * ranks // most, 1) if experiment == "weak" else grid["height"]
            box = f"region.box={[left, top - rows * grid['pixel_size'][1], right, top]}"
            with tempfile.TemporaryDirectory(dir=arguments.folder) as output:
                summary = run(arguments, "predict", ranks, Path(output), *settings, box)
            pixels, seconds = summary["pixels"]["in_region"], summary["seconds"]["total"]
            if ranks == 1:
                rate_alone = pixels / seconds
            speedup = pixels / seconds / rate_alone
            results.append(
                Result(experiment, ranks, pixels, round(seconds, 3), round(speedup, 3), round(speedup / ranks, 3))
            )
    return results


def panel(results: list[Result], quantity: str, left: int) -> str:
    """Ranks on a logarithmic axis, against speed-up on another or efficiency on a plain one."""
    most = max(2, *(result.ranks for result in results))

    def place(ranks: int, value: float) -> tuple[float, float]:
        up = value / 1.2 if quantity == "efficiency" else math.log(2 * max(value, 0.5), 2.4 * most)
        return left + 300 * math.log(ranks, most), 290 - 250 * min(up, 1)

    def line(points: list[tuple[int, float]], style: str) -> str:
        return (
            f'<polyline fill="none" {style} points="{" ".join("{:.1f},{:.1f}".format(*place(*p)) for p in points)}"/>'
        )

    def label(x: float, y: float, text: object, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{text}</text>'

    counts = sorted({result.ranks for result in results})
    ticks: list[float] = [0, 0.25, 0.5, 0.75, 1] if quantity == "efficiency" else [*counts]
    parts = [label(left + 150, 24, quantity.replace("speedup", "speed-up")), label(left + 150, 328, "ranks")]
    parts += [label(place(ranks, 1)[0], 308, ranks) for ranks in counts]
    for tick in ticks:
        parts += [line([(1, tick), (most, tick)], 'stroke="#ddd"'), label(left - 22, place(1, tick)[1] + 4, tick)]
    parts.append(line([(1, 1), (most, 1 if quantity == "efficiency" else most)], 'stroke="#888" stroke-dasharray="4"'))
    for row, (experiment, colour) in enumerate(COLOURS.items()):
        points = [(r.ranks, getattr(r, quantity)) for r in results if r.experiment == experiment]
        parts += [
            line(points, f'stroke="{colour}" stroke-width="2"'),
            label(left + 250, 262 + 16 * row, experiment, f'fill="{colour}"'),
        ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--program", default="tilewood")
    parser.add_argument("--launcher", default="mpirun")
    parser.add_argument("--most-ranks", type=int, default=2)
    arguments = parser.parse_args()
    results = measure(arguments)
    with (arguments.folder / "scaling.csv").open("w", newline="") as file:
        csv.writer(file).writerows([Result._fields, *results])
    (arguments.folder / "scaling.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 340" font-family="sans-serif" font-size="13">\n'
        f"{panel(results, 'speedup', 50)}\n{panel(results, 'efficiency', 430)}\n</svg>\n"
    )
    print(f"wrote {arguments.folder}/scaling.csv and scaling.svg")


if __name__ == "__main__":
    main()
