"""Runs the groups of benchmarks that are named, or all of them."""

import sys

import learners
import operations
import series

import cluster

GROUPS = {
    "job": series.job,
    "levels": series.levels,
    "inputs": series.inputs,
    "growth": series.growth,
    "learners": learners.forests,
    "machines": learners.machines,
    "operations": operations.operations,
    "change": operations.change,
    "finishing": operations.finishing,
    "examples": operations.examples,
    "ranks": cluster.ranks,
    "region": cluster.region,
    "continent": cluster.continent,
}

if unknown := set(sys.argv[1:]) - set(GROUPS):
    sys.exit(f"there is no group {unknown.pop()}; there are: {' '.join(GROUPS)}")
for name in sys.argv[1:] or GROUPS:
    print(f"\n### {name}\n\n{GROUPS[name].__doc__}\n\n| Figure | Measured | Goal |\n|---|---|---|")
    for row in GROUPS[name]():
        print("|", " | ".join(row), "|", flush=True)
