"""Checks the snippets, commands, links and reference tables of the documentation.

A `python` block is self-contained, and a `py` block needs input files. Shell commands are
validated without being run. tests/models/test_lightning_classifier.py runs the titled blocks.
"""

import os
import pkgutil
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest
import yaml

import homeact
from homeact import config
from homeact.cli import dispatch, multirun
from homeact.config.validation import validate_config
from homeact.ros.parameters import read_parameters
from tests.perception.fakes import FakeModels, make_walking_frames, write_clip

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG_PAGE = ROOT / "docs/configuration.md"
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
    "optional-dependencies"
]


def extract_snippets(page, language="python"):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def extract_commands(page):
    """Return the argument lists of the `sh` blocks and of the inline commands of `page`."""
    lines = "".join(extract_snippets(page, "sh")).replace("\\\n", " ").splitlines()
    inline_code = re.findall(r"`([^`]+)`", read_prose(page))
    pattern = r"homeact [a-z]+\s.*=|make |pip install |python -m benchmarks"
    lines += [code for code in inline_code if re.match(pattern, code, re.DOTALL)]
    return list(filter(None, (shlex.split(line, comments=True) for line in lines)))


def find_commands(program):
    """Return the distinct argument lists of `program`, also after a prefix such as srun."""
    return sorted(
        {
            tuple(arguments[names.index(program) + 1 :])
            for page in PAGES
            for arguments in extract_commands(page)
            if program in (names := [Path(argument).name for argument in arguments])
            and "ros2" not in names
        }
    )


def read_table(heading):
    """Return the code spans of the first two columns of a table in the config reference."""
    section = read_prose(CONFIG_PAGE).split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)", section, re.MULTILINE)
    return {key: re.findall(r"`([^`]+)`", cell) for key, cell in rows}


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def user_config_files():
    files = {"run/config.yaml": yaml.safe_dump(config.load_config("train"))}
    for snippet in extract_snippets(CONFIG_PAGE, "yaml"):
        files[re.match(r"# (\S+\.yaml)", snippet)[1]] = snippet
    return files


@pytest.mark.parametrize("page", list(filter(extract_snippets, PAGES)), ids=lambda page: page.name)
def test_self_contained_snippets_run(page):
    with mock.patch.dict(os.environ):
        exec(compile("\n".join(extract_snippets(page)), page, "exec"), {})


@pytest.mark.parametrize(
    "snippet",
    [
        pytest.param(snippet, id=f"{page.name}-{index}")
        for page in PAGES
        for index, snippet in enumerate(extract_snippets(page, "py"))
    ],
)
def test_snippet_runs_with_its_input_files(snippet, monkeypatch):
    FakeModels(monkeypatch)
    frames = make_walking_frames(60)
    for video_name in re.findall(r'"([^"]+\.mp4)"', snippet):
        write_clip(video_name, frames)
    shutil.copytree(FIXTURES / "v1/bundle", "bundle")
    shutil.copytree(FIXTURES / "v2/bundle", "run")  # a sensor model, whose features trace quickly
    shutil.copytree(FIXTURES / "v1/area_map", "outputs/map-1")
    print_mock = mock.Mock()
    timed_frames = [(index / 10, frame) for index, frame in enumerate(frames)]

    exec(snippet, {"frames": timed_frames, "print": print_mock})

    assert print_mock.call_count >= snippet.count("print(")


@pytest.mark.parametrize("arguments", find_commands("homeact"), ids=" ".join)
def test_homeact_command_has_a_valid_config(arguments, user_config_files, monkeypatch):
    def validate_sweep(function, loader, overrides):
        validate_config(function, multirun.plan_sweep(function, loader, overrides).first_settings)

    for path, content in user_config_files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
    monkeypatch.setenv("CLIPS", "my_clips")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(dispatch, "run_command", validate_config)
    monkeypatch.setattr(multirun, "run_sweep", validate_sweep)

    assert arguments[0] in homeact.COMMANDS
    dispatch.dispatch_command(arguments[0], list(arguments[1:]))


def test_node_parameters_are_declared():
    declare_parameter = mock.Mock(side_effect={"bundle": "bundle", "out": "out"}.get)
    read_parameters(declare_parameter)
    declared = {call.args[0] for call in declare_parameter.call_args_list}
    commands = " ".join(map(" ".join, find_commands("homeact-ros")))
    assert {"out"} <= set(re.findall(r"-p (\w+):=", commands)) <= declared


def test_make_targets_exist():
    makefile = (ROOT / "Makefile").read_text("utf-8")
    targets = " ".join(re.findall(r"^(?:\.PHONY:|COMMANDS :=)(.*)", makefile, re.MULTILINE))
    assert {"train"} <= {arguments[0] for arguments in find_commands("make")} <= {*targets.split()}


def test_installed_extras_exist():
    commands = " ".join(map(" ".join, find_commands("pip")))
    names = ",".join(re.findall(r"\[([\w,]+)\]", commands))
    assert set(names.split(",")) <= EXTRAS.keys()


def test_benchmarks_have_the_documented_cases_and_flags():
    commands = [arguments[1:] for arguments in find_commands("python") if arguments[0] == "-m"]
    assert commands
    for module, *arguments in commands:
        source = (ROOT / f"{module.replace('.', '/')}.py").read_text("utf-8")
        cases = [argument for argument in arguments[:1] if re.fullmatch(r"[a-z\d_]+", argument)]
        flags = [argument for argument in arguments if argument.startswith("--")]
        assert [name for name in cases + flags if f'"{name}"' not in source] == [], module


def test_config_reference_lists_every_option():
    documented = {group: sorted(names) for group, names in read_table("Groups").items()}
    assert documented == {group: config.list_group_options(group) for group in config.GROUPS}


def test_config_reference_has_the_defaults_of_train():
    rows = read_table("Top-level keys of `train`")
    expected = yaml.safe_load((config.CONFIG_DIRECTORY / "train.yaml").read_text("utf-8"))
    del expected["defaults"]
    assert {key: yaml.safe_load(value) for key, (value,) in rows.items()} == expected


def test_config_reference_lists_every_extra():
    assert read_table("Extras").keys() == EXTRAS.keys()


def test_api_reference_covers_the_public_names():
    paths = re.findall(r"^::: (\S+)", read_prose(ROOT / "docs/api.md"), re.MULTILINE)
    documented = {pkgutil.resolve_name(path).__name__ for path in paths}
    assert {name for name in dir(homeact) if name != "COMMANDS"} <= documented


def test_site_navigation_and_readme_list_every_page():
    names = {page.name for page in PAGES[1:]}
    assert set(re.findall(r"\w+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))) == names
    assert set(re.findall(r"docs/(\w+\.md)", read_prose(PAGES[0]))) == names


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_anchors_and_repository_paths_resolve(page):
    prose, broken = read_prose(page), []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken.append(f"{path}#{anchor}")
    paths = re.findall(r"`((?:tests|src|conf|benchmarks)/[\w./]+)`", prose)
    assert broken + [path for path in paths if not (ROOT / path).exists()] == []
