"""The lines that a person pastes. Each checks the farm's certificate, and only then fetches `bootstrap`."""

import re
from dataclasses import dataclass, field

from opfarm_orchestrator.access.codes import Code
from opfarm_suites.errors import BadInput
from opfarm_worker.link.https import API

SCRIPT_PATH = "/join/install.py"

# This goes between double quotes in every shell, so it holds none of " $ ` \ !. Windows PowerShell 5.1
# would not even pass an escaped quote on. Python 3.6 must get far enough to be told that it is too old.
_PROGRAM = (
    "import hashlib,http.client,json,ssl,sys",
    "farm='{address}'",
    # OpenSSL's codes 9 and 10 are for a certificate that is not yet valid, and one that has expired.
    "clock=lambda e:'. Check the clock of this machine.' if getattr(e,'verify_code',0) in (9,10) else ''",
    "sys.excepthook=lambda *e:sys.exit(f'opfarm: cannot install from {{farm}}: {{e[1]}}{{clock(e[1])}}')",
    "c=http.client.HTTPSConnection(farm,timeout=30,context=ssl._create_unverified_context())",
    "c.request('GET','/healthz')",
    "cert=ssl.PEM_cert_to_DER_cert(json.load(c.getresponse())['certificate'])",
    "hashlib.sha256(cert).hexdigest()=='{fingerprint}'"
    " or sys.exit('opfarm: the certificate is not the one in the invite')",
    "tls=ssl.create_default_context(cadata=cert)",
    "tls.verify_flags=0x80000",  # VERIFY_X509_PARTIAL_CHAIN, which has no name before Python 3.10
    "c=http.client.HTTPSConnection(farm,timeout=30,context=tls)",
    "c.request('GET','{path}',None,{{'Authorization':'Bearer '+sys.argv[1]}})",
    "r=c.getresponse()",
    "exec(r.read()) if r.status==200 else sys.exit('opfarm: '+json.load(r)['detail'])",
)
# Python from python.org puts only `py` on the path, and Python from the Microsoft Store only the others.
_POWERSHELL_PYTHON = "& @(Get-Command py,python,python3 -ErrorAction Ignore)[0]"


@dataclass(frozen=True)
class PasteLines:
    """Both hold the invite. Flags that are added at the end go to `opfarm join` or `opfarm login`."""

    sh: str = field(repr=False)
    powershell: str = field(repr=False)


def paste_lines(invite_code: str) -> PasteLines:
    code = Code.decode(invite_code, "invite")
    address = code.url.removeprefix("https://")
    if not re.fullmatch(r"[\w.:%\[\]-]+", address) or not re.fullmatch(r"[0-9a-f]{64}", code.fingerprint):
        raise BadInput("the invite's address or fingerprint is not one that opfarm makes")
    program = "; ".join(_PROGRAM).format(
        address=address, fingerprint=code.fingerprint, path=API + SCRIPT_PATH
    )
    # -I keeps a json.py in the user's folder from being imported.
    arguments = f'-I -c "{program}" {code.encode()}'
    return PasteLines(sh=f"python3 {arguments}", powershell=f"{_POWERSHELL_PYTHON} {arguments}")
