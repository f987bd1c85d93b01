"""These samples are written to each system's documented format. test_recorded.py has real machines'."""

import platform
import socket
import sys

import pytest

from opfarm_worker import machine
from opfarm_worker.machine import linux, macos, reading, windows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('NAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\nID_LIKE=debian\n', "ubuntu 24.04"),
        ("# ID=old\r\nID='fedora'\r\n\r\nVERSION_ID=41\r\n", "fedora 41"),
        ("ID=debian\nVERSION_CODENAME=forky\n", "debian forky"),
        ("ID=arch\nBUILD_ID=rolling\n", "arch"),
        ("", ""),
    ],
)
def test_linux_distribution(text, expected):
    assert linux.distribution(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("processor\t: 0\nmodel\t\t: 97\nmodel name\t: AMD Ryzen 9 7950X\n\n" * 2, "AMD Ryzen 9 7950X"),
        ("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n", ""),
        ("Vendor ID: ARM\n  Model name: Cortex-A55\n  Model name: Cortex-A76\n", "Cortex-A55 + Cortex-A76"),
        ("Model name:   -\nBIOS Model name: virt\n", ""),
    ],
)
def test_linux_processor(text, expected):
    assert linux.processor(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ProductName:\t\tmacOS\nProductVersion:\t\t13.3\nBuildVersion:\t\t22E252\n", "13.3"),
        ("ProductName:\tmacOS\nProductVersion:\t13.4.1\nProductVersionExtra:\t(c)\n", "13.4.1 (c)"),
        ("", ""),
    ],
)
def test_macos_version(text, expected):
    assert macos.version(text) == expected


@pytest.mark.parametrize(
    ("product", "build", "more", "expected"),
    [
        ("Windows 10 Pro", "22631", {"DisplayVersion": "23H2", "UBR": "4317"}, "11 23H2 (build 22631.4317)"),
        ("Windows 10 Home", "18363", {"ReleaseId": "1909", "UBR": "418"}, "10 1909 (build 18363.418)"),
        ("Windows Server 2025 Datacenter", "26100", {}, "Server 2025 (build 26100)"),
        ("Windows 10 Pro", "", {}, ""),
    ],
)
def test_windows_version(product, build, more, expected):
    assert windows.version({"ProductName": product, "CurrentBuildNumber": build, **more}) == expected


def test_each_instruction_set_has_one_name():
    assert {machine.architecture(name) for name in ("AMD64", "x86_64")} == {"x86_64"}
    assert {machine.architecture(name) for name in ("ARM64", "aarch64", "arm64")} == {"arm64"}


def test_this_machine():
    found = machine.dimensions()
    assert found["os"] == {"linux": "linux", "darwin": "macos", "win32": "windows"}[sys.platform]
    assert "unknown" not in (found["os_version"], found["arch"])
    assert "kernel" not in found


@pytest.mark.parametrize(
    ("system", "name"), [("Linux", "linux"), ("Darwin", "macos"), ("Windows", "windows"), ("SunOS", "sunos")]
)
def test_every_dimension_has_a_value_even_where_its_source_is_absent(monkeypatch, system, name):
    monkeypatch.setattr(platform, "system", lambda: system)
    found = machine.dimensions()
    assert found["os"] == name
    assert all(found[key] for key in ("os_version", "arch", "cpu"))


def test_an_absent_source_reads_as_empty(tmp_path):
    assert reading.file_text(str(tmp_path / "absent")) == ""
    assert reading.output(str(tmp_path / "absent")) == ""


def test_hostname_drops_the_domain(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(socket, "gethostname", lambda: "lab-mini.local")
    assert machine.hostname() == "lab-mini"
