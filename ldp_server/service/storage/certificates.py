"""TLS: invites name a lasting authority, so the server's certificate can be renewed freely."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID

AUTHORITY_DAYS, SERVER_DAYS = 30 * 365, 825
# What reading or checking a damaged PEM text can raise.
DAMAGE = ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)  # a device with a flat battery may think it is then


def new_authority(earlier: bytes | None = None) -> bytes:
    """A private key and its certificate, in one PEM text. It keeps the key of an `earlier` one."""
    key = _key(earlier) if earlier else ec.generate_private_key(ec.SECP256R1())
    name, constraints = _name("ldpgraph authority"), x509.BasicConstraints(True, path_length=0)
    return _issue(key, name, key, name, AUTHORITY_DAYS, constraints, _usage(is_authority=True))


def new_server_certificate(authority: bytes, *hosts: str) -> bytes:
    return _issue(
        ec.generate_private_key(ec.SECP256R1()),
        _name("ldpgraph aggregator"),
        _key(authority),
        _certificate(authority).subject,
        SERVER_DAYS,
        x509.BasicConstraints(False, path_length=None),
        _usage(is_authority=False),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectAlternativeName(map(_host_name, dict.fromkeys(hosts))),
    )


def check_key(pem: bytes) -> None:
    if _key(pem).public_key() != _certificate(pem).public_key():
        raise ValueError("the key is not that of the certificate")


def check_issuer(pem: bytes, authority: bytes) -> None:
    _certificate(pem).verify_directly_issued_by(_certificate(authority))


def public_part(pem: bytes) -> bytes:
    return _certificate(pem).public_bytes(Encoding.PEM)


def expiry(pem: bytes) -> datetime:
    return _certificate(pem).not_valid_after_utc


def _certificate(pem: bytes) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem)


def _key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    if not isinstance(key := load_pem_private_key(pem, password=None), ec.EllipticCurvePrivateKey):
        raise TypeError("not an elliptic-curve key")
    return key


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _usage(is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _issue(
    key: ec.EllipticCurvePrivateKey,
    name: x509.Name,
    signer: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    days: int,
    *extensions: x509.ExtensionType,
) -> bytes:
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(datetime.now(UTC) + timedelta(days))
    )
    for extension in (
        *extensions,
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        builder = builder.add_extension(extension, critical)
    certificate = builder.sign(signer, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)
