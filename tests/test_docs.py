"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest
import requests

from fakelan import Lan, _limits
from fakelan._cli import main
from support.cli import fakelan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
# Its examples need Home Assistant's environment, and tests/home_assistant runs them there.
ELSEWHERE = {"home-assistant.md"}


def pages(wanted):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if wanted(page)], ids=lambda page: page.name
    )


@pytest.mark.slow
@pages(lambda page: "```python" in page.read_text("utf-8") and page.name not in ELSEWHERE)
def test_examples_pass(page, pytester):
    """A block with a title is a file of a new project. The other Python blocks together are its tests."""
    code = []
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title:
            (pytester.path / title).parent.mkdir(parents=True, exist_ok=True)
            (pytester.path / title).write_text(text, "utf-8")
        elif language == "python":
            code.append(text)
    (pytester.path / "test_page.py").write_text("\n\n".join(code), "utf-8")
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:looptime_plugin")
    assert result.ret == 0
    assert result.parseoutcomes().keys() <= {"passed", "warnings"}
    for definition in pytester.path.rglob("device.yaml"):
        assert fakelan("check", definition.parent).returncode == 0


@pytest.mark.slow
def test_the_sweep_gives_the_report_that_its_page_shows(pytester):
    blocks = BLOCK.findall((ROOT / "docs/sweep.md").read_text("utf-8"))
    client, test, report = (text for _, _, text in blocks[:3])
    pytester.makepyfile(plug=client, test_plug=test)
    result = pytester.runpytest_subprocess("-o", "asyncio_mode=auto", "-p", "no:looptime_plugin")
    assert report in result.stdout.str()


@pages(lambda page: page.name in ("README.md", "recording.md"))
def test_the_recorder_writes_the_device_file_that_is_shown(page, lan, tmp_path):
    real = lan.add("elgato")
    with Lan(record_mode="once") as recorder:
        url = recorder.add(tmp_path / "light", record=real.url).url + "/elgato/lights"
        requests.get(url)
        requests.put(url, json={"lights": [{"brightness": 37}]})
        requests.get(url)
    [shown] = [text for _, title, text in BLOCK.findall(page.read_text("utf-8")) if "light/" in title]
    written = (tmp_path / "light/device.yaml").read_text("utf-8")
    assert written.partition("state:")[2] == shown.partition("state:")[2] != ""


@pages(lambda page: True)
def test_commands_and_options_exist(page):
    context = click.Context(main)
    for name, rest in re.findall(r"(?:^|`|\$ |bin/)fakelan ([a-z]+)\b([^`\n]*)", code_of(page), re.MULTILINE):
        command = main.get_command(context, name)
        assert command, name
        options = {option for parameter in command.get_params(context) for option in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", shlex.quote(rest).partition(" -- ")[0])) <= options, (
            rest
        )


def code_of(page):
    text = page.read_text("utf-8")
    commands = [block for language, _, block in BLOCK.findall(text) if language in ("sh", "console", "bash")]
    return "\n".join(commands + re.findall(r"`[^`\n]+`", BLOCK.sub("", text)))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_every_limit_is_stated():
    def spellings(value):
        return [f"{value:,}"] + [
            f"{value // 1024**n:,} {unit}" for n, unit in enumerate(["KiB", "MiB", "GiB"], 1)
        ]

    page = (ROOT / "docs/limits.md").read_text("utf-8")
    limits = {
        name: value
        for name, value in vars(_limits).items()
        if (name.isupper() and "_" in name) or name == "NESTING"
    }
    assert [
        name for name, value in limits.items() if not any(f" {s}" in page for s in spellings(value))
    ] == []
