"""TLS, and small JSON requests over HTTP: to a schema registry, or for an OAuth token."""

import base64
import http.client
import json
import ssl
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from livefactors.errors import LivefactorsError, UnavailableError

TIMEOUT_SECONDS = 5
_MAX_REPLY_BYTES = 16 << 20


def tls_context(prefix: str, ca_file: str | None, certificate_file: str | None) -> ssl.SSLContext:
    """`prefix` is how the two files' flags begin."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if certificate_file:
            context.load_cert_chain(certificate_file)
    except OSError as error:
        raise LivefactorsError(
            f"Cannot load {prefix}-ca-file or {prefix}-certificate-file as PEM: {error}."
        ) from None
    # Python refuses an authority made by plain `openssl req -x509`. Other clients take it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class JsonService:
    def __init__(
        self, name: str, flag: str, url: str, tls: ssl.SSLContext, login: tuple[str, str] | None
    ) -> None:
        """`name` is what messages call the service, and `flag` is the setting that gave `url`."""
        if not _is_plain_url(url):
            raise LivefactorsError(
                f"{flag}: give one http:// or https:// address, with no user or password in it."
            )
        self.where = f"{name} at {url}"
        self._flag, self._url, self._tls, self._login = flag, url, tls, login

    def request(self, path: str = "", form: dict[str, str] | None = None) -> tuple[int, Any]:
        """GET, or POST a form. Gives the status, and the reply's object or an empty one."""
        body = None if form is None else urllib.parse.urlencode(form).encode()
        url = self._url.rstrip("/") + path if path else self._url
        request = urllib.request.Request(url, body)
        if self._login:
            credentials = base64.b64encode(":".join(self._login).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {credentials}")
        try:
            try:
                reply = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS, context=self._tls)
            except urllib.error.HTTPError as refusal:
                reply = refusal
            with reply:
                status, text = reply.status, reply.read(_MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise self._explain(getattr(error, "reason", error)) from None
        try:
            document = json.loads(text)
        except ValueError:
            document = None
        return status, document if isinstance(document, dict) else {}

    def unexpected(self, status: int) -> UnavailableError:
        return UnavailableError(
            f"{self.where} gave an answer that cannot be used (HTTP {status}). "
            f"If it is running, check {self._flag}."
        )

    def _explain(self, cause: object) -> LivefactorsError:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return LivefactorsError(
                f"{self.where} has a certificate that is not trusted ({cause.verify_message}). "
                "Check the host name, and the file of authorities."
            )
        return UnavailableError(
            f"{self.where} cannot be reached ({cause}). If it is running, check {self._flag}."
        )


def _is_plain_url(url: str) -> bool:
    try:
        parts = urllib.parse.urlsplit(url)
        has_host = parts.hostname and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(has_host) and not set(url) & set("@, ")
