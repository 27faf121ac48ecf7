"""Writes results into docs/performance.md and its chart. The page has only those that a user would choose by."""

import math
import os
import platform
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
CPU = ": server CPU"
# The page's rows, in its order, each as a pattern for how "work | peer" begins.
SHOWN = [
    r"A whole test, with a device from a folder",
    r"A whole test, .*(differs|on\(\)).* aresponses",
    r"Static reply",
    r"Reply rendered",
    r"Write merged",
    r"The last of 10,000 rules by path",
    r"WebSocket",
    r"UDP",
    r"Modbus read of (ten|a list)",
    r"MQTT",
    r"From `lan.mqtt`",
    r"`serve wled` to first answer",
    r"A day of polling",
    r"An hour of polling",
    r"Load a recording",
    r"Import and learn .* many URLs",
    r'`lan.add\("(wled|tasmota)',
    r"Sweep .* cases \|",
    r"`serve wled --count 1000`",
    r"The pytest plugins",
]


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


def chosen(rows: list[dict]) -> list[dict]:
    in_a_column = {row["work"] + CPU for row in rows}
    named = {
        f"{row['work']} | {row.get('peer_name', '')}": row for row in rows if row["work"] not in in_a_column
    }
    found = []
    for pattern in SHOWN:
        if not (matching := [row for name, row in named.items() if re.match(pattern, name)]):
            raise SystemExit(f"no result is named {pattern}; run its benchmark first")
        found += matching
    return found


def tables(rows: list[dict]) -> str:
    by_cpu = {(row["work"], row["peer_name"]): speed_up(row) for row in rows if row.get("peer")}
    compared = ["| Work | fakelan | Beside it | Speed-up | By processor time |", "|---|---|---|---|---|"]
    alone = ["| Work | fakelan |", "|---|---|"]
    for row in chosen(rows):
        if row.get("peer"):
            ratio = by_cpu.get((row["work"] + CPU, row["peer_name"]))
            compared.append(f"{line(row)} {f'{ratio:.3g}x ' if ratio else ''}|")
        else:
            alone.append(line(row))
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores ({cpu[1] if cpu else platform.machine()}), CPython {platform.python_version()}"
    return "\n".join([f"Measured on {machine}.", "", *compared, "", *alone])


def chart(rows: list[dict]) -> str:
    """Speed-ups as bars on a log scale, from the line where fakelan and the peer are level."""
    rows = [row for row in chosen(rows) if row.get("peer")]
    level, height = 580, 24 * len(rows) + 44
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


def write(rows: list[dict]) -> None:
    page = DOCS / "performance.md"
    before, start, _, end, after = re.split(r"(<!-- /?results -->)", page.read_text())
    page.write_text(f"{before}{start}\n{tables(rows)}\n{end}{after}")
    (DOCS / "performance.svg").write_text(chart(rows))
