"""The names of the report formats. The command line imports this at start-up, so it stays light."""

from enum import StrEnum


class Format(StrEnum):
    TABLE = "table", ".txt", "text/plain; charset=utf-8"
    JSON = "json", ".json", "application/json"
    CSV = "csv", ".csv", "text/csv; charset=utf-8"
    CSV_MATRIX = "csv-matrix", ".csv", "text/csv; charset=utf-8"
    MD = "md", ".md", "text/markdown; charset=utf-8"
    JUNIT = "junit", ".xml", "application/xml"
    HTML = "html", ".html", "text/html; charset=utf-8"
    ZIP = "zip", ".zip", "application/zip"

    suffix: str
    media_type: str

    def __new__(cls, name: str, suffix: str = "", media_type: str = "") -> "Format":
        member = str.__new__(cls, name)
        member._value_, member.suffix, member.media_type = name, suffix, media_type
        return member
