"""Downloads for HLS over HTTPS. FFmpeg does not pass `ca_file` on to the segments' connections."""

import errno
import re
import ssl
from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPException
from io import BytesIO
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen


def is_https_playlist(url: str) -> bool:
    """Return whether `url` is that of an HLS playlist on HTTPS."""
    return bool(re.match(r"https://[^?#]*\.m3u8($|[?#])", url, re.IGNORECASE))


def make_io_open(ca_file: str, timeout_seconds: float) -> Callable[[str, int, dict], BytesIO]:
    """Return an `io_open` callback for `av.open`, which downloads playlists and segments.

    Args:
        ca_file: The path of the trusted certificates.
        timeout_seconds: The maximum wait for the server.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)

    def download_url(url: str, _flags: int, options: dict) -> BytesIO:
        parts = urlsplit(url)
        if parts.scheme != "https":
            raise ConnectionError(0, "its playlist refers to a URL that is not HTTPS")
        user_info, _, address = parts.netloc.rpartition("@")
        request = Request(parts._replace(netloc=address).geturl())
        if user_info:
            credentials = b64encode(unquote(user_info).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {credentials}")
        if end_offset := int(options.get("end_offset", 0)):
            request.add_header("Range", f"bytes={options.get('offset', 0)}-{end_offset - 1}")
        try:
            with urlopen(request, timeout=timeout_seconds, context=context) as response:
                return BytesIO(response.read())
        except OSError as error:
            raise ConnectionError(errno.EIO, str(error)) from None
        except HTTPException as error:  # Its message may include the URL's query.
            raise ConnectionError(errno.EIO, type(error).__name__) from None

    return download_url
