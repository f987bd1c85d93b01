"""What sets a browser apart from other callers: its cookie, the proof of a request's origin, and pages."""

from dataclasses import dataclass

from fastapi import HTTPException, Request, Response

from opfarm_orchestrator.access.sessions import SESSION_SECONDS
from opfarm_results.web.page import page

SESSION_PATH = "/site/session"
PAGE_HEADER = "Opfarm-Page"
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


@dataclass(frozen=True)
class SessionCookie:
    fingerprint: str

    @property
    def name(self) -> str:
        """Cookies ignore ports, so two farms on one host need two names."""
        return f"__Host-opfarm-{self.fingerprint[:12]}"

    def read(self, request: Request) -> str:
        return request.cookies.get(self.name, "")

    def write(self, response: Response, secret: str) -> None:
        """Sets the cookie, or removes it if the secret is empty."""
        age = SESSION_SECONDS if secret else 0
        response.set_cookie(self.name, secret, age, secure=True, httponly=True, samesite="strict")


def check_origin(request: Request) -> None:
    """Refuses changes from other pages. SameSite would let in those of another port or a sister host."""
    headers = request.headers
    ours = headers.get("origin") == f"https://{headers.get('host')}" and PAGE_HEADER in headers
    if request.method not in ("GET", "HEAD") and not ours:
        raise HTTPException(403, "with a cookie, only the farm's own pages may change anything")


def challenge(*, offered: bool) -> dict[str, str]:
    """The headers of a 401. By RFC 6750, they tell a refused credential from none, as the login page must."""
    return {"WWW-Authenticate": 'Bearer error="invalid_token"' if offered else "Bearer"}


def site_page() -> Response:
    styles = ("base.css", "report.css", "cell.css", "models.css", "site.css", "forms.css")
    return _page(200, "site/site.js", *styles)


def login_page() -> Response:
    response = _page(401, "site/login.js", "base.css", "site.css", "forms.css")
    response.headers.update(challenge(offered=False))
    return response


def _page(status: int, module: str, *styles: str) -> Response:
    made = page(module, *styles, online=True)
    headers = {
        "Content-Security-Policy": f"{made.policy}; frame-ancestors 'none'",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
    }
    return Response(made.html("opfarm"), status, PRIVATE | headers, "text/html")
