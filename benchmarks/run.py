"""Runs the benchmarks. `make bench` installs the peers first.

python benchmarks/run.py [NAME...]   prints the results of some or all
python benchmarks/run.py --write     also puts them in docs/performance.md, with the chart
"""

import argparse
import importlib
import math
import os
import platform
import re
import socket
import sys
from html import escape
from pathlib import Path

NAMES = [
    "whole_test",
    "replies",
    "many_rules",
    "messages",
    "registers",
    "mqtt",
    "starting",
    "clock",
    "programs",
    "captures",
    "learning",
    "growth",
    "control",
    "sweep",
]
DOCS = Path(__file__).parents[1] / "docs"


def speed_up(row: dict) -> float:
    return row["ours"] / row["peer"] if row["unit"].endswith("/s") else row["peer"] / row["ours"]


def figure(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f} {unit}" if rounded >= 100 else f"{rounded:g} {unit}"


def line(row: dict) -> str:
    cells = [row["work"], figure(row["ours"], row["unit"])]
    if row.get("peer"):
        cells += [f"{row['peer_name']}: {figure(row['peer'], row['unit'])}", f"{speed_up(row):.3g}x"]
    return f"| {' | '.join(cells)} |"


def tables(rows: list[dict]) -> str:
    compared = [line(row) for row in rows if row.get("peer")]
    alone = [line(row) for row in rows if not row.get("peer")]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores ({cpu[1] if cpu else platform.machine()}), CPython {platform.python_version()}"
    head = [f"Measured on {machine}.", "", "| Work | fakelan | Beside it | Speed-up |", "|---|---|---|---|"]
    return "\n".join([*head, *compared, "", "| Work | fakelan |", "|---|---|", *alone])


def chart(rows: list[dict]) -> str:
    """Speed-ups as bars on a log scale, from the line where fakelan and the peer are level."""
    rows = [row for row in rows if row.get("peer") and "CPU" not in row["work"]]
    level, height = 520, 24 * len(rows) + 44
    parts = [f'<rect width="820" height="{height}" rx="8" fill="#fff"/>']
    for number, row in enumerate(rows):
        y, ratio = 16 + 24 * number, speed_up(row)
        width = 130 * math.log10(ratio)
        label = escape(f"{row['work']} ({row['peer_name']})".replace("`", ""))
        parts += [
            f'<text x="{level - 50}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{level + min(width, 0):.0f}" y="{y}" width="{abs(width):.0f}" height="16"'
            f' fill="{"#2a7ab9" if ratio >= 1 else "#d0663a"}"/>',
            f'<text x="{level + max(width, 0) + 6:.0f}" y="{y + 12}">{ratio:.3g}x</text>',
        ]
    parts.append(f'<path d="M{level} 10V{height - 28}" stroke="#555"/>')
    parts.append(
        f'<text x="{level}" y="{height - 12}" text-anchor="middle">level with the peer (log scale)</text>'
    )
    style = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 {height}" {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("zeroconf multicasts, so run this through tests/isolated.sh")
    rows = []
    for name in options.names or NAMES:
        for row in importlib.import_module(name).run():
            rows.append(row)
            print(line(row), flush=True)
    if options.write:
        page = DOCS / "performance.md"
        before, start, _, end, after = re.split(r"(<!-- /?results -->)", page.read_text())
        page.write_text(f"{before}{start}\n{tables(rows)}\n{end}{after}")
        (DOCS / "performance.svg").write_text(chart(rows))


if __name__ == "__main__":
    main()
