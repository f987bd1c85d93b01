"""A running farm takes a new certificate, on both of its ports, and its machines go on as they were."""

import json
import ssl

from cryptography import x509

from opfarm_orchestrator.access import certificates
from tests.support.farms import Farm


def serials(farm):
    """Those of the certificates that the API and the broker show to a new connection."""
    shown = (ssl.get_server_certificate(("127.0.0.1", port)) for port in (farm.port, farm.broker_port))
    return {f"{x509.load_pem_x509_certificate(pem.encode()).serial_number:x}" for pem in shown}


def test_a_renewal_reaches_both_ports_and_an_enrolled_worker_still_gets_in(homes):
    farm, lab = Farm(homes), homes("lab")
    lab("join", farm.invite(), "--name", "lab", "--backend", "numpy", "--no-work")
    before = json.loads(farm.opfarm("certificate", "--json").stdout)
    assert serials(farm) == {before["serial"]}

    said = farm.opfarm("certificate", "renew").stdout

    after = farm.call("GET", "/certificate")
    assert serials(farm) == {after["serial"]} != {before["serial"]}
    assert (after["names"], after["fingerprint"]) == (before["names"], before["fingerprint"])
    assert after["serial"] in said
    lab.start("work")
    farm.await_state("lab", "idle")
    farm.opfarm("run", "--case", "neg/float32/*", "--check")

    (farm.opfarm.path / "farm/tls/authority.pem").unlink()
    assert "no longer holds" in farm.opfarm("certificate", "renew", status=2).stderr
    assert serials(farm) == {after["serial"]}


def test_an_operators_files_are_read_again_unless_they_would_shut_the_machines_out(homes, tmp_path):
    theirs = certificates.own_identity(tmp_path / "issuer", [])
    farm = Farm(homes, "--cert", theirs.certificate, "--key", theirs.key)
    before = serials(farm)
    assert "still holds" in farm.opfarm("certificate", "renew", status=2).stderr

    certificates.reissue(theirs)
    assert {farm.call("GET", "/certificate")["serial"]} == before
    after = {farm.call("POST", "/certificate/renew")["serial"]}
    assert serials(farm) == after != before

    (tmp_path / "issuer" / "authority.pem").unlink()
    certificates.own_identity(tmp_path / "issuer", [])
    assert "join again" in farm.opfarm("certificate", "renew", status=2).stderr
    assert serials(farm) == after
