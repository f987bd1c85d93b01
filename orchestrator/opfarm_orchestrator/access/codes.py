"""Invites and tokens: one line that holds a farm's address, its certificate's fingerprint and a secret."""

import base64
import re
import zlib
from dataclasses import dataclass, field
from typing import Literal

from opfarm_suites.errors import BadInput

Kind = Literal["invite", "token"]


@dataclass(frozen=True)
class Code:
    kind: Kind
    url: str
    fingerprint: str
    secret: str = field(repr=False)

    def encode(self) -> str:
        payload = f"{self.url} {self.fingerprint} {self.secret}".encode()
        checked = payload + zlib.crc32(payload).to_bytes(4)
        return f"opfarm-{self.kind}-{base64.urlsafe_b64encode(checked).decode().rstrip('=')}"

    @classmethod
    def decode(cls, text: str, kind: Kind) -> "Code":
        # Mail and chat wrap long lines, and people paste the quotes along.
        match = re.fullmatch(r"opfarm-(invite|token)-([\w-]+)", re.sub(r"[\s\ufeff'\"`]", "", text), re.ASCII)
        maker = "opfarm invite" if kind == "invite" else "opfarm token create"
        if match is None or match[1] != kind:
            raise BadInput(
                f"that is not an opfarm {kind}. `{maker}` prints one, which starts opfarm-{kind}-."
            )
        try:
            checked = base64.urlsafe_b64decode(match[2] + "==")
            payload = checked[:-4]
            url, fingerprint, secret = payload.decode("ascii").split(" ")
        except ValueError:
            url = ""
        if not url.startswith("https://") or zlib.crc32(payload).to_bytes(4) != checked[-4:]:
            raise BadInput(f"the {kind} is damaged or cut short. Copy the whole line again.")
        return cls(kind, url, fingerprint, secret)
