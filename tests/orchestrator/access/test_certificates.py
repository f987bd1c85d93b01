import hashlib
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from opfarm_orchestrator.access import authority
from opfarm_orchestrator.access.authority import certificate_pem, key_pem
from opfarm_orchestrator.access.certificates import operator_identity, own_identity, reissue
from opfarm_suites.errors import BadInput
from opfarm_worker.link.trust import client_context, fingerprint
from tests.orchestrator.access.test_roster_database import full_disk


def connect(identity, host, client):
    """A real handshake. Raises what the client would."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(identity.certificate, identity.key)
    near, far = socket.socketpair()
    with (
        ThreadPoolExecutor(1) as pool,
        server.wrap_socket(far, server_side=True, do_handshake_on_connect=False) as accepted,
    ):
        served = pool.submit(accepted.do_handshake)
        with client.wrap_socket(near, server_hostname=host) as connection:
            served.result()
            return connection.version()


def leaf(identity):
    return x509.load_pem_x509_certificate(identity.certificate.read_bytes())


@pytest.mark.parametrize("host", ["farm.test", "bücher.test", "192.0.2.7", "2001:db8::1", "localhost", "::1"])
def test_our_certificate_passes_strict_verification_for_each_host(tmp_path, host):
    identity = own_identity(tmp_path / "tls", ["Farm.test.", "bücher.test", "192.0.2.7", "[2001:db8::1]"])
    client = client_context(identity.trust_pem)
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    assert connect(identity, host, client) == "TLSv1.3"


def test_a_client_refuses_another_name_and_another_farm(tmp_path):
    ours, theirs = (own_identity(tmp_path / name, ["farm.test"]) for name in "ab")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        connect(ours, "other.test", client_context(ours.trust_pem))
    with pytest.raises(ssl.SSLCertVerificationError):
        connect(theirs, "farm.test", client_context(ours.trust_pem))
    assert client_context(ours.trust_pem).cert_store_stats()["x509"] == 1


def test_the_lifetime_suits_apple_and_a_slow_clock(tmp_path):
    identity = own_identity(tmp_path, [])
    assert leaf(identity).not_valid_after_utc - leaf(identity).not_valid_before_utc <= timedelta(days=825)
    for certificate in x509.load_pem_x509_certificates(identity.certificate.read_bytes()):
        assert certificate.not_valid_before_utc < datetime.now(UTC) - timedelta(days=1)


def test_the_authority_stays_and_the_certificate_changes_only_when_it_must(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authority, "SERVER_LIFETIME", timedelta(days=20))
        first = own_identity(tmp_path, ["a.test", "b.test"])
    serials = [leaf(first).serial_number]

    def reissued(*hosts):
        assert own_identity(tmp_path, hosts) == first
        serials.append(leaf(first).serial_number)
        return serials[-1] != serials[-2]

    assert reissued("a.test", "b.test"), "it was about to expire"
    assert not reissued("b.test", "A.test")
    assert reissued("a.test")
    first.key.write_bytes(key_pem(ec.generate_private_key(ec.SECP256R1())))
    assert reissued("a.test"), "a crash left a key without its certificate"


def test_a_damaged_authority_is_refused_and_left_alone(tmp_path):
    (tmp_path / "authority.pem").write_text("damaged")
    with pytest.raises(BadInput, match=r"authority\.pem is damaged"):
        own_identity(tmp_path, [])
    assert (tmp_path / "authority.pem").read_text() == "damaged"


@pytest.mark.parametrize("host", ["", "a b", "https://farm.test", "farm.test:443", "a..b"])
def test_what_is_no_host_is_refused(tmp_path, host):
    with pytest.raises(BadInput, match="neither a host name"):
        own_identity(tmp_path, [host])


def test_a_fingerprint_is_of_one_certificate_however_it_was_saved(tmp_path):
    ours, theirs = (own_identity(tmp_path / name, []) for name in "ab")
    der = x509.load_pem_x509_certificate(ours.trust_pem.encode()).public_bytes(serialization.Encoding.DER)
    saved = "\ufeff" + ours.trust_pem.replace("\n", "\r\n") + "\r\n"
    assert ours.fingerprint == fingerprint(saved) == hashlib.sha256(der).hexdigest()
    for pem in ("", ours.trust_pem + theirs.trust_pem):
        for use in (fingerprint, client_context):
            with pytest.raises(BadInput, match="expected one"):
                use(pem)


def sign(name, issuer=None, *, is_authority=False, days=(-1, 30)):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        issuer[0].subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        *(datetime.now(UTC).replace(tzinfo=None) + timedelta(days=day) for day in days),
    ).add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    if not is_authority:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


INTERMEDIATE = sign("Intermediate", sign("Root", is_authority=True), is_authority=True)


def operator_files(folder, name="*.lab.test", **options):
    certificate, key = sign(name, INTERMEDIATE, **options)
    (folder / "chain.pem").write_bytes(certificate_pem(certificate) + certificate_pem(INTERMEDIATE[0]))
    (folder / "key.pem").write_bytes(key_pem(key))
    return folder / "chain.pem", folder / "key.pem"


def test_an_operators_renewed_certificate_is_still_trusted(tmp_path):
    first = operator_identity(*operator_files(tmp_path), ["farm.lab.test"])
    renewed = operator_identity(*operator_files(tmp_path), ["farm.lab.test"])
    assert first.fingerprint == INTERMEDIATE[0].fingerprint(hashes.SHA256()).hex()
    assert connect(renewed, "farm.lab.test", client_context(first.trust_pem)) == "TLSv1.3"


def test_an_operators_files_may_be_saved_on_windows(tmp_path):
    files = operator_files(tmp_path)
    clean = operator_identity(*files, ["farm.lab.test"])
    for path in files:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert operator_identity(*files, ["farm.lab.test"]) == clean


@pytest.mark.parametrize(
    ("days", "host", "message"),
    [
        ((-9, -1), "farm.lab.test", "expired on"),
        ((2, 9), "farm.lab.test", "starts on"),
        ((-1, 9), "a.b.lab.test", r"cannot serve 'a\.b\.lab\.test'.*It names \*\.lab\.test"),
        ((-1, 9), "127.0.0.1", "cannot serve '127.0.0.1'"),
    ],
)
def test_an_operators_certificate_must_be_valid_now_and_for_the_hosts(tmp_path, days, host, message):
    with pytest.raises(BadInput, match=message):
        operator_identity(*operator_files(tmp_path, days=days), [host])


def test_an_operators_wrong_file_is_named(tmp_path):
    chain, key = operator_files(tmp_path)
    other, locked = tmp_path / "other.pem", tmp_path / "locked.pem"
    other.write_bytes(key_pem(INTERMEDIATE[1]))
    encryption = serialization.BestAvailableEncryption(b"secret")
    locked.write_bytes(
        INTERMEDIATE[1].private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
        )
    )
    for files, message in [
        ((chain, other), "other.pem is not the key"),
        ((chain, locked), "locked.pem is encrypted"),
        ((chain, chain), "chain.pem holds no private key"),
        ((key, chain), "key.pem holds no certificate"),
        ((chain, tmp_path / "absent"), "absent: cannot be read"),
    ]:
        with pytest.raises(BadInput, match=message):
            operator_identity(*files, ["farm.lab.test"])


def test_a_renewal_on_a_full_disk_says_so_and_leaves_the_certificate_working(tmp_path):
    identity = own_identity(tmp_path, ["localhost"])

    with full_disk(), pytest.raises(BadInput, match="cannot write a new certificate"):
        reissue(identity)

    assert connect(identity, "localhost", client_context(identity.trust_pem))
