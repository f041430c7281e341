"""Whom the harness trusts over HTTPS, and how it names itself."""

import os
import ssl

from statecert.errors import SetupError

PASSPHRASE_VARIABLE = "STATECERT_CLIENT_KEY_PASSPHRASE"


def tls_context(ca_file: str | None, client_cert: str | None, client_key: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context() if ca_file is None else _trusting(ca_file)
    if client_cert is not None:
        _identify(context, client_cert, client_key)
    return context


def _trusting(ca_file: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Without this, a chain must end in a root, and the file could not hold an intermediate alone.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(ca_file)
    except ssl.SSLError:
        raise SetupError("The CA file holds no certificate.", "Give --ca-file a file in PEM format.") from None
    except OSError as error:
        raise SetupError(f"The CA file could not be read: {error.strerror}.", "Check --ca-file.") from None
    return context


def _identify(context: ssl.SSLContext, certificate: str, key: str | None) -> None:
    is_locked = False

    def passphrase() -> str:
        """Returns the passphrase, for which OpenSSL would otherwise ask at the terminal in every worker."""
        nonlocal is_locked
        is_locked = True
        return os.environ.get(PASSPHRASE_VARIABLE, "")

    try:
        context.load_cert_chain(certificate, key, passphrase)
    except (ssl.SSLError, ValueError) as error:
        if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise SetupError("The client key does not belong to the certificate.", "Check --client-key.") from None
        if is_locked:
            cause = "The client key could not be decrypted."
            raise SetupError(cause, f"Put its passphrase in {PASSPHRASE_VARIABLE}.") from None
        raise SetupError(
            "The client certificate or its key is missing from its file.",
            "Give --client-cert a file in PEM format, and --client-key another unless the first holds the key too.",
        ) from None
    except OSError as error:
        cause = f"The client certificate or its key could not be read: {error.strerror}."
        raise SetupError(cause, "Check --client-cert and --client-key.") from None
