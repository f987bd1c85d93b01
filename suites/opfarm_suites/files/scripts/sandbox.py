"""Runs JavaScript that nobody has vouched for, with a deadline and a bound on its memory."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from opfarm_suites.errors import BadInput
from opfarm_suites.files.scripts import engine

SECONDS = 20
MOST_BYTES = 256 * 2**20

_OUTERMOST_LINE = re.compile(r"at (?:<eval> \()?<input>:(\d+)")
_NO_MEMORY = re.compile(r"null$|InternalError: (out of memory|string too long)")
"""The engine throws null when it has no memory left even for an error."""


@dataclass(frozen=True)
class Script:
    text: str
    name: str = ""
    """How an error names it, unless the caller already does."""


def evaluate(scripts: Sequence[Script], expression: str) -> str:
    """The string that the expression gives after the scripts have run.

    The engine gets a process, since its own time limit cannot stop a long call of a built-in function.
    """
    if find_spec("quickjs") is None:
        raise BadInput('reading JavaScript needs the quickjs-ng package: pip install "opfarm[wpt]"')
    texts = [*(script.text for script in scripts), expression]
    if any("\0" in text for text in texts):
        raise BadInput("holds a NUL character, and so is no script.")
    request = json.dumps({"scripts": texts, "bytes": MOST_BYTES, "seconds": SECONDS + 1}).encode()
    try:
        child = subprocess.run(
            [sys.executable, "-P", engine.__file__], input=request, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise BadInput(f"did not end within {SECONDS} s. Look for an endless loop.") from None
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInput(f"the JavaScript engine ended with status {child.returncode}. {last_words}".strip())
    answer = json.loads(child.stdout)
    if "error" in answer:
        done = answer["done"]
        raise BadInput(_cause(answer["error"], scripts[done] if done < len(scripts) else None))
    return str(answer["value"])


def _cause(error: str, script: Script | None) -> str:
    words = error.partition("\n")[0][:400]
    if _NO_MEMORY.match(words):
        return f"needs more than the {MOST_BYTES >> 20} MiB of memory that a script may use."
    places = [script.name] if script and script.name else []
    if script and (line := _OUTERMOST_LINE.search(error)):
        # The engine adds a line, on which an unclosed bracket is found.
        places.append(f"line {min(int(line[1]), len(script.text.splitlines()))}")
    return ": ".join((*places, f"throws {words}"))
