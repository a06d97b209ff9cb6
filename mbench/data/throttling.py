"""Waiting for a server that asks for fewer requests."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from mbench.core.errors import MbenchError

FIRST_WAIT_SECONDS = 15  # if the server names none; it doubles each time
MAX_WAIT_SECONDS = 3600
MAX_WAITS = 7
RESUMES = "The files that arrived are kept, so the same command resumes."

log = logging.getLogger(__name__)


class ThrottledError(MbenchError):
    pass


class Throttle:
    """When one request is told to wait, all that share this object wait."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._lock, self._until = threading.Lock(), 0.0

    def call[T](self, request: Callable[[], T]) -> T:
        for n_waits in count():
            if self.stopped.wait(self._until - time.monotonic()):
                break
            try:
                return request()
            except Exception as error:
                if (refusal := _refusal(error)) is None:
                    raise
                self._pause(refusal, n_waits)
        raise CancelledError

    def _pause(self, refusal: Any, n_waits: int) -> None:
        host = urlsplit(str(refusal.url)).netloc
        seconds = max(1, _retry_after(refusal) or FIRST_WAIT_SECONDS * 2**n_waits)
        if n_waits >= MAX_WAITS or seconds > MAX_WAIT_SECONDS:
            raise ThrottledError(
                f"{host} limits how much one address may download, and refuses more for now. "
                f"Try again in {seconds / 60 + 1:.0f} minutes. {RESUMES}"
            )
        with self._lock:
            until = time.monotonic() + seconds
            if until > self._until + 1:
                log.warning("%s asks for fewer requests. Waiting %.0f s.", host, seconds)
            self._until = max(self._until, until)


def _refusal(error: BaseException) -> Any:
    """The response that asked for a wait, if any. requests and the Hub's client both attach it."""
    for one in (error, error.__cause__):
        response = getattr(one, "response", None)
        if response is not None and (
            response.status_code == 429 or "Retry-After" in response.headers
        ):
            return response
    return None


def _retry_after(response: Any) -> float | None:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except InvalidHeader:
        return None
