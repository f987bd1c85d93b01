from opfarm_results.wording.folding import Page, height_of


def listing(*counts, usual=None):
    page = Page()
    page.say("title")
    for name, count in zip("ab", counts, strict=False):
        items = [f"{name}{number}" for number in range(count)]
        page.tell(items, lambda item: [item], lambda rest: [f"+{len(rest)}"], usual)
    return page


def test_a_line_counts_as_often_as_a_terminal_wraps_it():
    assert [height_of([line], 4) for line in ("", "abcd", "abcde", "宽宽宽", "\x1b[1mabcd\x1b[0m")] == [
        *(1, 1, 2, 2, 1)
    ]


def test_what_just_fits_is_whole_and_has_no_hint():
    assert listing(2, 1).folded(4, 40, ["hint"]) == ["title", "a0", "a1", "b0"]


def test_lists_share_the_room_and_count_what_they_leave_out():
    assert listing(1000, 50).folded(8, 40, ["hint"]) == [
        "title",
        "a0",
        "a1",
        "+998",
        "b0",
        "b1",
        "+48",
        "hint",
    ]


def test_a_list_keeps_to_its_usual_length_unless_all_is_asked_for():
    page = listing(3, usual=1)

    assert page.usual() == page.folded(70, 40) == ["title", "a0", "+2"]
    assert page.whole() == ["title", "a0", "a1", "a2"]


def test_lines_that_do_not_fold_are_cut_and_counted():
    page = Page()
    page.say(*"abcdef")

    assert page.folded(4, 40, ["hint"]) == ["a", "b", "... and 4 more lines", "hint"]
