"""Certificate verification for `https://` and `rtsps://` streams."""

import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from homeact.errors import HomeactError
from homeact.redaction import REDACTED, redact_url

DEFAULT_TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
HOSTNAME_MISMATCH_CODES = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and IP_ADDRESS_MISMATCH


def resolve_ca_file(ca_file: str | Path | None) -> str:
    """Return the path of the trusted certificates: `ca_file`, the system's, or else certifi's.

    PyAV's FFmpeg needs the path, since its default exists only on the system that built the wheel.

    Raises:
        HomeactError: `ca_file` is not a readable file of PEM certificates.
    """
    if ca_file is None:
        return ssl.get_default_verify_paths().cafile or certifi.where()
    path = Path(ca_file).expanduser()
    try:
        ssl.create_default_context(cafile=path)
    except ssl.SSLError as error:
        raise HomeactError(
            f"ca_file={ca_file} contains no PEM certificate. Convert a DER file with "
            "`openssl x509 -inform der -in FILE -out camera.pem`."
        ) from error
    except OSError as error:
        raise HomeactError(f"Cannot read ca_file={ca_file}: {error.strerror}.") from error
    return str(path)


def diagnose_certificate(url: str, ca_file: str, timeout_seconds: float) -> str:
    """Explain why the server's certificate is rejected, which FFmpeg reports as an I/O error.

    Args:
        url: The stream's URL.
        ca_file: The path of the trusted certificates.
        timeout_seconds: The maximum duration of the handshake.

    Returns:
        The cause and its remedy, or "" if the certificate is not the cause.
    """
    if REDACTED in (address := redact_url(url)):
        return ""
    parts = urlsplit(address)
    if parts.scheme not in DEFAULT_TLS_PORTS:
        return ""
    host, port = parts.hostname, parts.port or DEFAULT_TLS_PORTS[parts.scheme]
    endpoint = parts.netloc if parts.port else f"{parts.netloc}:{port}"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    try:
        with socket.create_connection((host, port), timeout_seconds) as connection:
            context.wrap_socket(connection, server_hostname=host).close()
    except ssl.SSLCertVerificationError as error:
        connect_command = f"openssl s_client -connect {endpoint}"
        if error.verify_code in HOSTNAME_MISMATCH_CODES:
            return (
                f"its certificate is not valid for {host}. In the URL, use a host name that "
                f"`{connect_command} </dev/null | openssl x509 -noout -subject -ext "
                "subjectAltName` lists"
            )
        if "expired" in error.verify_message or "not yet valid" in error.verify_message:
            return f"its {error.verify_message}. Renew it, or correct this computer's clock"
        return (
            f"its certificate is not trusted ({error.verify_message}). Set ca_file= to the PEM "
            "file of its issuer. On a network that you trust, save a self-signed certificate with "
            f"`{connect_command} </dev/null | openssl x509 -out camera.pem`, and set "
            "ca_file=camera.pem"
        )
    except OSError:
        pass
    return ""
