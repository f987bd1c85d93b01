from opfarm_worker.machine import place


def test_only_a_real_cards_own_address_counts(tmp_path):
    for name, address, kind, real in [
        ("eth0", "52:54:00:AB:cd:01", 0, True),
        ("wlan0", "3a:11:22:33:44:55", 3, True),
        ("docker0", "02:42:ac:11:00:02", 0, False),
        ("wwan0", "00:00:00:00:00:00", 0, True),
    ]:
        (card := tmp_path / name).mkdir()
        (card / "address").write_text(f"{address}\n")
        (card / "addr_assign_type").write_text(f"{kind}\n")
        if real:
            (card / "device").mkdir()

    assert place.linux_cards(tmp_path) == {"525400abcd01"}


def test_a_new_card_alone_makes_another_machine_only_of_a_virtual_one(tmp_path, monkeypatch):
    monkeypatch.setattr(place.platform, "system", lambda: "Linux")

    def with_card(address):
        monkeypatch.setattr(place, "linux_cards", lambda _: {address})
        return place.place_of(tmp_path, "salt")

    assert with_card("525400000001").is_other_machine(with_card("525400000002"))
    assert not with_card("00155d000001").is_other_machine(with_card("00155d000002"))


def test_only_the_same_folder_shares_a_lock(tmp_path):
    (other := tmp_path / "other").mkdir()
    here = place.place_of(tmp_path, "salt")

    assert here.shares_lock(place.place_of(tmp_path, "salt"))
    assert not here.shares_lock(place.place_of(other, "salt"))
    assert not here.is_other_machine(place.place_of(other, "salt"))
    assert here.host != place.place_of(tmp_path, "another farm").host
