from opfarm_results.wording.terminal import aligned, wrapped


def test_words_wrap_by_cells_under_their_leads():
    assert wrapped("机器机器 one [b]two[/b]", 14, "1. ", "   ") == ("1. 机器机器", "   one", "   [b]two[/b]")
    assert wrapped("", 14, "1. ") == ("1. ",)


def test_columns_line_up_by_cells():
    assert aligned([("机器", "a"), ("b", "long"), ("c", "")]) == ["机器  a", "b     long", "c"]
