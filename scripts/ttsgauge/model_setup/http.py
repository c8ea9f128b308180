"""GET requests that follow redirects, and use the proxies that the environment names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, ProtocolError, ReadTimeoutError, SSLError

from ttsgauge import __version__
from ttsgauge.core.errors import UserError, format_error_line

TIMEOUT_SECONDS = 60.0  # for connecting, and for each read
MAX_REDIRECTS = 10


class RetryableError(UserError):
    """A connection failed or stalled, or the server is temporarily unavailable."""


class HttpStatusError(UserError):
    def __init__(self, host: str, status: int) -> None:
        super().__init__(f"{host} answered with HTTP status {status}")
        self.status = status


@contextmanager
def open_url(url: str, headers: Mapping[str, str]) -> Iterator[urllib3.BaseHTTPResponse]:
    """Yield a successful response, whose body is not read yet.

    Raise RetryableError, also while the body is read, or else UserError. Messages name only the
    host, since a redirect's URL may be signed.
    """
    headers = {"user-agent": f"ttsgauge/{__version__}", "accept-encoding": "identity"} | {
        name.lower(): value for name, value in headers.items()
    }
    # urllib3 would follow redirects too, but through the first URL's proxy.
    for _ in range(MAX_REDIRECTS + 1):
        with _send_request(url, headers) as response:
            if not (location := response.get_redirect_location()):
                _check_status(url, response.status)
                yield response
                return
        previous_url, url = url, urljoin(url, location)
        if urlsplit(url)[:2] != urlsplit(previous_url)[:2]:
            headers.pop("authorization", None)
    raise UserError(f"{urlsplit(url).hostname} redirected over {MAX_REDIRECTS} times")


@contextmanager
def _send_request(url: str, headers: dict[str, str]) -> Iterator[urllib3.BaseHTTPResponse]:
    host = urlsplit(url).hostname
    try:
        with (
            _create_pool(url) as pool,
            pool.request(
                "GET",
                url,
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response,
        ):
            yield response
    except ProtocolError:
        raise RetryableError(f"the connection to {host} was interrupted") from None
    except ReadTimeoutError:
        raise RetryableError(f"{host} sent no data for {TIMEOUT_SECONDS:g} s") from None
    except HTTPError as error:
        is_permanent = isinstance(error, ValueError) or (
            isinstance(error, SSLError) and "CERTIFICATE" in str(error)
        )
        error_class = UserError if is_permanent else RetryableError
        raise error_class(f"the connection to {host} failed ({format_error_line(error)})") from None


def _create_pool(url: str) -> urllib3.PoolManager:
    url_parts, proxies = urlsplit(url), getproxies()
    proxy_url = proxies.get(url_parts.scheme) or proxies.get("all")
    if not proxy_url or proxy_bypass(url_parts.netloc):
        return urllib3.PoolManager()
    proxy_url = proxy_url if "://" in proxy_url else f"http://{proxy_url}"
    credentials = urllib3.util.parse_url(proxy_url).auth
    proxy_headers = urllib3.make_headers(proxy_basic_auth=credentials and unquote(credentials))
    return urllib3.ProxyManager(proxy_url, proxy_headers=proxy_headers)


def _check_status(url: str, status: int) -> None:
    if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    error = HttpStatusError(str(urlsplit(url).hostname), status)
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        raise RetryableError(str(error))
    raise error
