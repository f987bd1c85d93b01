"""What the manual shows and links to exists, and is taken by the product."""

import re
import tomllib

import numpy as np
import pytest

from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.judging.profile import load_profile
from opfarm_suites import files
from opfarm_worker.protocol.shader import Description
from tests.docs.generated import FOLDER, GENERATED
from tests.docs.manual import CHANGELOG, PAGES, name_of
from tests.support.command_line import commands, parse
from tests.support.needs import ROOT

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def as_the_example_plugin_has_it(path):
    whole = tomllib.loads((ROOT / "docs" / "example-plugin" / "pyproject.toml").read_text())
    return tomllib.loads(path.read_text())["project"]["entry-points"] == whole["project"]["entry-points"]


LOADERS = {
    "docs/guides/builds.md": lambda path: files.load(path).cases,
    "docs/guides/shaders.md": lambda path: Description.model_validate(tomllib.loads(path.read_text())),
    "docs/guides/tolerances.md": lambda path: load_profile(str(path)).rules,
    "docs/reference/backends.md": as_the_example_plugin_has_it,
    "docs/reference/gates.md": lambda path: parse_expectations(path.name, path.read_text()).causes,
    "docs/reference/suites.md": lambda path: files.load(path).cases,
}
"""What a page's TOML and JSON examples are."""


@each_page
def test_every_command_is_one_that_opfarm_takes(page):
    mentions = {code.content for code in page.inline("code_inline") if code.content.startswith("opfarm ")}

    for call in (*page.calls(), *(mentions - commands().keys())):
        parse(call)


@each_page
def test_every_flag_in_the_text_exists(page):
    known = {flag for command in commands().values() for each in command.params for flag in each.opts}
    of_other_programs = {"--use-angle", "--without-wpt", "--workers"}
    named = {
        match[0] for code in page.inline("code_inline") if (match := re.match(r"--[\w-]+", code.content))
    }

    assert named <= known | of_other_programs | {"--help"}


@each_page
@pytest.mark.parametrize("language", ["toml", "json"])
def test_every_example_loads(page, language, tmp_path):
    np.save(tmp_path / "weights.npy", np.ones((2, 1, 3, 3)))

    for text in page.blocks(language):
        (path := tmp_path / f"example.{language}").write_text(text, encoding="utf-8")
        assert LOADERS[name_of(page.path)](path), text


@pytest.mark.parametrize("page", [*PAGES.values(), CHANGELOG], ids=[*PAGES, "CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    for link in page.links():
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            path = page.path.parent / name if name else page.path
            assert path.exists(), link
            assert not anchor or anchor in PAGES[name_of(path)].anchors(), link


@each_page
def test_every_path_in_the_checkout_exists(page):
    text = page.path.read_text(encoding="utf-8")

    for path in re.findall(r"(?<![\w/.-])(?:\./)?((?:deploy|docs|tests|benchmarks)/[\w./-]*\w)", text):
        assert (ROOT / path).exists(), path
    for path in re.findall(r"\bopfarm_(?:suites|results|worker|orchestrator)/[\w./-]*\w", text):
        assert any(ROOT.glob(f"*/{path}")), path


def test_the_readme_lists_every_page():
    assert PAGES.keys() - {"README.md"} <= set(PAGES["README.md"].links())


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_page_is_up_to_date(name):
    assert (FOLDER / name).read_text(encoding="utf-8") == GENERATED[name](), "python -m tests.docs.generated"


def test_the_manual_is_no_longer_than_the_first_releases():
    words = sum(len(page.path.read_text(encoding="utf-8").split()) for page in PAGES.values())

    assert words <= 16_172


@pytest.mark.parametrize(
    "call", ["opfarm run --sweet x", "opfarm shrink", "opfarm report --format pdf", "opfarm try cos 1 --twin"]
)
def test_a_wrong_command_would_be_noticed(call):
    with pytest.raises(Exception, match=r"No such option|Missing|pdf|twin"):
        parse(call)
