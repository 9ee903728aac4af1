"""TLS: invites name a lasting authority, so the server's certificate can be renewed freely."""

from __future__ import annotations

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

AUTHORITY_DAYS, SERVER_DAYS = 30 * 365, 825


def new_authority() -> bytes:
    """A private key and its certificate, in one PEM text."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("ldpgraph authority")
    return _issue(key, name, key, name, AUTHORITY_DAYS, x509.BasicConstraints(True, path_length=0))


def new_server_certificate(authority: bytes, host: str) -> bytes:
    signer = load_pem_private_key(authority, password=None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    subject: x509.GeneralName
    try:
        subject = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        subject = x509.DNSName(host)
    key, issuer = ec.generate_private_key(ec.SECP256R1()), _certificate(authority).subject
    names = x509.SubjectAlternativeName([subject])
    return _issue(key, _name("ldpgraph aggregator"), signer, issuer, SERVER_DAYS, names)


def public_part(pem: bytes) -> bytes:
    return _certificate(pem).public_bytes(Encoding.PEM)


def expiry(pem: bytes) -> datetime:
    return _certificate(pem).not_valid_after_utc


def _certificate(pem: bytes) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _issue(
    key: ec.EllipticCurvePrivateKey,
    name: x509.Name,
    signer: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    days: int,
    extension: x509.ExtensionType,
) -> bytes:
    start = datetime.now(UTC) - timedelta(days=1)  # a device's clock may be slow
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days))
        .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        .sign(signer, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)
