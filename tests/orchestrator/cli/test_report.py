"""What `import` says of a file that is no whole bundle."""

from zipfile import ZIP_DEFLATED, ZipFile


def test_a_file_that_cannot_be_imported_is_named_with_its_cause(opfarm):
    with ZipFile(whole := opfarm.folder / "whole.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("data", bytes(range(256)) * 8)
    (opfarm.folder / "cut.zip").write_bytes(whole.read_bytes()[:-50])
    (opfarm.folder / "newer.json").write_text('{"opfarm_probe": 99}', "utf-16")
    (opfarm.folder / "other.json").write_text("[]")
    causes = {
        "whole.zip": "it has no manifest.json",
        "cut.zip": "damaged or cut short",
        "newer.json": "made by a newer opfarm",
        "other.json": "neither a bundle nor a probe page's results",
        "absent.zip": "cannot read",
    }

    for name, cause in causes.items():
        said = opfarm("import", name, status=2).stderr
        assert name in said
        assert cause in said
