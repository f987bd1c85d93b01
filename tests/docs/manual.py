"""The README and the pages of docs/, read as Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tests.support.command_line import calls_in
from tests.support.needs import ROOT


@dataclass(frozen=True)
class Page:
    path: Path
    tokens: list[Token]

    def blocks(self, *languages):
        """An indented block has the language ''."""
        code = (token for token in self.tokens if token.type in ("fence", "code_block"))
        return [token.content for token in code if not languages or token.info in languages]

    def calls(self):
        lines = (line for block in self.blocks("", "sh") for line in block.splitlines())
        return [call for line in lines for call in calls_in(line)]

    def files(self):
        """The examples whose first line is a comment with their name."""
        named = ((re.match(r"(?:#|//|;;) (\w+\.\w+)\n", block), block) for block in self.blocks())
        return {match[1]: block for match, block in named if match}

    def inline(self, kind):
        return [child for token in self.tokens for child in token.children or () if child.type == kind]

    def links(self):
        return [link.attrs["href"] for link in self.inline("link_open")] + [
            image.attrs["src"] for image in self.inline("image")
        ]

    def anchors(self):
        """As GitHub makes them from headings."""
        titles = (self.tokens[at + 1] for at, token in enumerate(self.tokens) if token.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-") for title in titles}


def _read(path):
    return Page(path, MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8")))


def name_of(path):
    return path.resolve().relative_to(ROOT).as_posix()


PAGES = {name_of(path): _read(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))}
CHANGELOG = _read(ROOT / "CHANGELOG.md")
