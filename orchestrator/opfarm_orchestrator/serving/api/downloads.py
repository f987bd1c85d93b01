"""The header that names a download. A label is a user's text, and an imported run's id is too."""

import re
import unicodedata
from urllib.parse import quote

from opfarm_results.reports.formats import Format

_MOST_BYTES = 200
"""File systems allow a name 255 bytes, and a browser may add to it."""


def attachment(runs: str, format: Format) -> str:
    """The `Content-Disposition` of a report on these runs, by RFC 6266."""
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" or each in "._" else " " for each in runs)
    stem = "-".join(["opfarm", *kept.split()]).encode()[:_MOST_BYTES].decode(errors="ignore")
    name = stem + ("-matrix" if format is Format.CSV_MATRIX else "") + format.suffix
    in_ascii = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    return f"attachment; filename=\"{in_ascii}\"; filename*=UTF-8''{quote(name)}"
