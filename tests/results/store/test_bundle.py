import base64
import hashlib
import io
import json
import re
import zlib
from contextlib import closing
from dataclasses import replace
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest

from opfarm_results import reports
from opfarm_results.judging.profile import parse_profile
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import RunState
from opfarm_results.reports.formats import Format
from opfarm_results.store import Store, bundle
from opfarm_results.store.bundle import import_bundle
from opfarm_suites.errors import BadInput
from tests.results.samples import batch, case, stored, target

CASES = [case("abs/float32/x"), case("cos/float32/x")]


@pytest.fixture
def other(tmp_path):
    with closing(Store(tmp_path / "other")) as store:
        yield store


@pytest.fixture
def runs(store):
    gpu = target("g", device="0", device_name="../M1", files={"k.wgsl": store.put_blob(b"kernel")})
    return [
        stored(store, "one", CASES, (target("a"), 1, 99), (gpu, "crash", 0)),
        stored(store, "two", CASES, (target("b", worker="far"), "error", 2)),
    ]


def export(store, runs, format=Format.ZIP):
    return reports.render(Matrix.load(store, runs), format)


def unzipped(data):
    with ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=ZIP_DEFLATED):
    out = io.BytesIO()
    with ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out


def edited(data, change):
    """`change` gets the manifest, and a function that adds a file and returns its hash."""
    members = unzipped(data)
    manifest = json.loads(members["manifest.json"])

    def put(content):
        hash = hashlib.sha256(content.encode()).hexdigest()
        members[f"data/{hash}"] = content
        return hash

    change(manifest, put)
    return zipped(members | {"manifest.json": json.dumps(manifest)})


def test_another_home_gives_the_same_report(store, other, runs, tmp_path):
    (tmp_path / "b.zip").write_bytes(export(store, runs))
    for _ in range(2):
        assert import_bundle(other, tmp_path / "b.zip") == runs
        assert other.runs() == [run.model_copy(update={"imported": True}) for run in store.runs()]
        assert export(other, runs, Format.JSON) == export(store, runs, Format.JSON)
    assert other.shard("one", 0) == tuple(CASES)
    assert other.blob(runs[0].targets[1].files["k.wgsl"]) == b"kernel"
    assert import_bundle(store, tmp_path / "b.zip") == runs


def test_it_holds_the_merged_and_the_per_device_matrices(store, runs):
    members = unzipped(export(store, runs))
    assert members["matrix.html"] == export(store, runs, Format.HTML)
    assert [name for name in members if name.endswith(".csv")] == [
        "matrix.csv",
        *("devices/01-desk-cpu.csv", "devices/02-desk-m1.csv", "devices/03-far-cpu.csv"),
    ]
    assert members["devices/03-far-cpu.csv"].split() == [b"row,b", b"far", b"abs,error", b"cos,2"]


def test_a_later_bundle_fills_the_gaps_and_an_earlier_one_takes_nothing_away(store, other, runs):
    early = export(store, runs)
    store.add(batch({0: 5}, run="two", target="b"))
    states = []
    for data in (early, export(store, runs), early):
        import_bundle(other, io.BytesIO(data))
        states.append((other.summary("two").state, other.summary("two").errors))
    assert states == [(RunState.INCOMPLETE, 1), (RunState.COMPLETE, 0), (RunState.COMPLETE, 0)]


def test_a_bundle_that_was_unpacked_and_zipped_again(store, other, runs):
    members = {f"bundle/{name}": data for name, data in unzipped(export(store, runs)).items()}
    assert import_bundle(other, zipped(members | {"__MACOSX/bundle/._manifest.json": b"x"})) == runs


def test_a_claim_to_be_complete_is_checked(store, other, runs):
    import_bundle(other, edited(export(store, runs), lambda m, put: m["runs"][0]["batches"].pop()))
    assert other.summary("one").state is RunState.INCOMPLETE


def adding(extra):
    return lambda manifest, put: manifest["runs"][1]["batches"].append(put(extra.model_dump_json()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, put: m.update(format=2, runs="otherwise"), "format 2.*Upgrade"),
        (lambda m, put: m.pop("format"), "not valid: format: is missing"),
        (lambda m, put: m["runs"].append(m["runs"][0]), "a run twice"),
        (lambda m, put: m["runs"][1]["shards"].append("0" * 64), "lacks data/0"),
        (lambda m, put: m["runs"][1]["shards"].append("../x"), "not valid"),
        (lambda m, put: m["runs"][1]["shards"].append(put("[1]")), "cases are not valid"),
        (lambda m, put: m["runs"][1]["files"].append(put("stray")), "none of its targets needs"),
        (lambda m, put: m["runs"][1]["run"].update(id="\x1b[2J"), "not a run's id"),
        (lambda m, put: m["runs"][1]["run"].update(created="2026-01-01T00:00"), "time zone"),
        (lambda m, put: m["runs"][1]["run"].update(profile="lax"), "unknown profile"),
        (adding(batch({0: 0}, run="one")), "another run's"),
        (adding(batch({0: 0}, run="two", target="a")), "no target 'a'"),
        (adding(batch({2: 0}, run="two", target="b")), "case 2"),
    ],
)
def test_a_fault_in_the_last_run_keeps_every_run_out(store, other, runs, change, message):
    with pytest.raises(BadInput, match=message):
        import_bundle(other, edited(export(store, runs), change))
    assert other.runs() == []


def test_a_run_cannot_take_anothers_id(store, other, runs):
    stored(other, "two", CASES, (target("mine"), 0, 0))
    with pytest.raises(BadInput, match="a different run with the id 'two'"):
        import_bundle(other, io.BytesIO(export(store, runs)))
    assert [summary.id for summary in other.runs()] == ["two"]


def test_damaged_files_are_named(store, other, runs, tmp_path):
    data = export(store, runs)
    members = unzipped(data)
    altered = {name: content.replace(b'"max_ulp":99', b'"max_ulp":0') for name, content in members.items()}
    for source, message in [
        (tmp_path / "absent.zip", "absent.zip: No such file"),
        (io.BytesIO(data[:-50]), "not a zip file"),
        (zipped({"notes.txt": "hello"}), "no manifest.json"),
        (zipped({"manifest.json": b"\xff"}), "not valid"),
        (zipped(altered), "does not match its hash"),
        (zipped(members, ZIP_BZIP2), "other than deflate"),
    ]:
        with pytest.raises(BadInput, match=message):
            import_bundle(other, source)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_MANIFEST_BYTES", "MAX_TOTAL_BYTES", "MAX_RESULTS"])
def test_limits(store, other, runs, monkeypatch, limit):
    data = export(store, runs)
    monkeypatch.setattr(bundle, limit, 3)
    with pytest.raises(BadInput, match="over the limit"):
        import_bundle(other, io.BytesIO(data))


def test_a_runs_folder_neither_leaves_its_home_nor_enters_another(store, other):
    run = stored(store, "r", CASES, (target("a"), 1, 99), folder="/home/private")
    data = export(store, [run])
    assert not any(b"private" in member for member in unzipped(data).values())

    planted = edited(data, lambda manifest, _: manifest["runs"][0]["run"].update(folder="/elsewhere"))

    for home, folder in ((other, ""), (store, "/home/private")):
        import_bundle(home, planted)
        assert home.run(run.id).folder == folder


def test_nor_do_a_bundles_pages_name_a_folder(store):
    def unpacked(page):
        packed = re.findall(rb"(?<![\w+/])eJ[\w+/=]{60,}", page)  # zlib's header, in base64
        return b"".join(zlib.decompress(base64.b64decode(each)) for each in packed)

    run = stored(store, "r", CASES, (target("a"), 1, 99), folder="/private/run")
    profile = replace(parse_profile("own.toml", "ulp = 2"), path="/private/own.toml")
    matrix = Matrix.load(store, [run], profile=profile)
    assert b"cd /private/run" in unpacked(reports.render(matrix, Format.HTML))

    members = unzipped(reports.render(matrix, Format.ZIP))

    pages = [unpacked(data) for name, data in members.items() if name.endswith(".html")]
    assert [(b"--profile own.toml" in page, b"private" in page) for page in pages] == [(True, False)] * 2
