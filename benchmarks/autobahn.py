"""Runs the Autobahn WebSocket test suite against a device that echoes, and fails if any case does.

    make autobahn [PYTHON2=python2.7] [ARGS='7.1.5 6.4.1']

The suite's own report of each case is left in .tools/autobahn/report.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import fakelan

SUITE = Path(__file__).resolve().parents[1] / ".tools/autobahn"
REPORT = SUITE / "report"
PASSES = {"OK", "NON-STRICT", "INFORMATIONAL", "UNIMPLEMENTED"}  # the last: compression was not negotiated


def echo(request: fakelan.Request) -> fakelan.Reply:
    return fakelan.Reply(bytes=request.body, binary=request.binary)


shutil.rmtree(REPORT, ignore_errors=True)
with fakelan.Lan() as lan:
    lan.expect_unmatched()  # many cases send malformed frames on purpose
    device = lan.add({"websocket": {}})
    device.on(protocol="websocket").call(echo)
    servers = [{"agent": "fakelan", "url": f"ws://{device.address}"}]
    spec = SUITE / "spec.json"
    spec.write_text(json.dumps({"outdir": str(REPORT), "servers": servers, "cases": sys.argv[1:] or ["*"]}))
    subprocess.run(
        [SUITE / "bin/wstest", "--mode", "fuzzingclient", "--spec", spec],
        env={**os.environ, "PYTHONUSERBASE": str(SUITE)},
        stdout=subprocess.DEVNULL,
        check=True,
    )

cases = json.loads((REPORT / "index.json").read_text())["fakelan"]
verdicts = {name: (case["behavior"], case["behaviorClose"]) for name, case in cases.items()}
for name, (verdict, close) in verdicts.items():
    if verdict != "UNIMPLEMENTED" and (verdict, close) != ("OK", "OK"):
        print(f"{name}: {verdict}, close {close}")
for verdict, count in Counter(verdict for verdict, _ in verdicts.values()).most_common():
    print(f"{count:4} {verdict}")
failed = [name for name, both in verdicts.items() if not PASSES.issuperset(both)]
sys.exit(f"failed: {' '.join(failed)}" if failed else 0)
