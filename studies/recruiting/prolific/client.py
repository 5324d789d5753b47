"""This module sends requests to Prolific's API. Never call it inside a transaction, as a reply may take long."""

import time
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from django.conf import settings
from pydantic import BaseModel, ValidationError

from oracle.core.errors import InputError
from studies.recruiting.prolific.replies import Named, error_in

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 20
WAITS, LONGEST_WAIT = (0.5, 1, 2, 4), 10  # in seconds, before each further try
BUSY = (429, 502, 503, 504)
PAGE_SIZE, LONGEST_ERROR = 200, 500

Result = TypeVar("Result")
Reply = TypeVar("Reply", bound=BaseModel)
Row = TypeVar("Row", bound=Named)


class ProlificError(InputError):
    """A call to Prolific failed. `status` is 0 if no usable reply came. With `had_no_effect`, that is certain."""

    def __init__(self, text: str, status: int = 0, *, had_no_effect: bool = False, wait: float | None = None) -> None:
        super().__init__(text)
        self.status, self.had_no_effect, self.wait = status, had_no_effect, wait

    @property
    def is_about_the_request(self) -> bool:
        """Tell whether Prolific refused just this request, so that another may still succeed."""
        return self.had_no_effect and self.status not in (0, 401)


class _Page(BaseModel, Generic[Row]):
    results: list[Row]


def with_retries(attempt: Callable[[], Result]) -> Result:
    """Call `attempt` again, after ever longer waits, while Prolific is busy. It must be safe to repeat."""
    for wait in WAITS:
        try:
            return attempt()
        except ProlificError as error:
            if error.status not in BUSY or (error.wait or 0) > LONGEST_WAIT:
                raise
            time.sleep(wait if error.wait is None else error.wait)
    return attempt()


class Client:
    def __init__(self, token: str) -> None:
        import httpx  # imported late, to spare the memory of web processes that never call Prolific

        if not settings.PROLIFIC_API_URL:
            raise InputError("This site does not call Prolific, since SIGHTJURY_PROLIFIC_API_URL is blank.")
        self._token = token
        self._http = httpx.Client(
            base_url=settings.PROLIFIC_API_URL,
            headers={"Authorization": f"Token {token}", "User-Agent": "Sightjury"},
            timeout=TIMEOUT_SECONDS,
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()

    def once(self, method: str, path: str, body: Any = None, **query: Any) -> "httpx.Response":
        """Send one request, and never repeat it. Raise ProlificError unless it succeeds."""
        import httpx

        try:
            response = self._http.request(method, path, json=body, params=query, follow_redirects=method == "GET")
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
            raise ProlificError(f"Prolific could not be reached: {error}", had_no_effect=True) from None
        except httpx.HTTPError as error:
            raise ProlificError(f"Prolific sent no reply ({type(error).__name__}).") from None
        if response.is_success:
            return response
        status, said = response.status_code, error_in(response.content).replace(self._token, "[hidden]")[:LONGEST_ERROR]
        is_refusal = response.is_client_error and status not in (408, 429)
        lead = "Prolific refused" if is_refusal else "Prolific is busy" if status == 429 else "Prolific failed"
        lead = "Prolific does not accept the token" if status == 401 else lead
        asked = response.headers.get("Retry-After", "")
        wait = float(asked) if asked.isdecimal() else None
        raise ProlificError(f"{lead} ({status}). {said}".strip(), status, had_no_effect=is_refusal, wait=wait)

    def send(self, method: str, path: str, body: Any = None, **query: Any) -> "httpx.Response":
        """Send a request that is safe to repeat."""
        return with_retries(lambda: self.once(method, path, body, **query))

    def get(self, kind: type[Reply], path: str, **query: Any) -> Reply:
        return read(kind, self.send("GET", path, **query))

    def get_if_there(self, kind: type[Reply], path: str) -> Reply | None:
        """Return None for what does not exist, or what this account may not see."""
        try:
            return self.get(kind, path)
        except ProlificError as error:
            if error.status not in (403, 404):
                raise
            return None

    def listed(self, kind: type[Row], path: str, **query: Any) -> list[Row]:
        """Return a whole list. Its largest page and its end are not documented, so read until a page adds nothing."""
        found: dict[str, Row] = {}
        shape: type[_Page[Row]] = _Page[kind]  # type: ignore[valid-type]
        for number in count(1):
            try:
                page = self.get(shape, path, page=number, page_size=PAGE_SIZE, **query)
            except ProlificError as error:
                if number == 1 or error.status not in (400, 404):
                    raise
                break
            before = len(found)
            found |= {row.id: row for row in page.results}
            if len(found) == before:
                break
        return list(found.values())


def read(kind: type[Reply], response: "httpx.Response") -> Reply:
    try:
        return kind.model_validate_json(response.content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its body"
        raise ProlificError(f"Prolific's reply cannot be read, at {where}: {fault['msg']}.") from None
