from markdown_it import MarkdownIt

from opfarm_results.analysis.diff import Change, Diff, Pair
from opfarm_results.analysis.diff_comment import comment


def change(case, kind="regression", old="pass", new="fail", ulp=9):
    return Change(kind=kind, case=case, old=old, new=new, old_ulp=0, new_ulp=ulp)


def pair(name, *changes, **fields):
    counts = {"compared": 999, "unmeasured": 0, "inconclusive": 0, "unsupported": 0, "unrelated": False}
    return Pair(**{"old": name, "new": name, "dimensions": {}, "changes": changes} | counts | fields)


def diff(*pairs, **fields):
    nothing = dict.fromkeys(("only_old", "only_new", "absent", "absent_old"), ())
    nothing |= {"cases_only_old": 0, "cases_only_new": 0}
    return Diff(old="a", new="b", profile="default", pairs=pairs, **nothing | fields)


def test_the_worst_comes_first_and_gaps_are_told_within_forty_lines():
    changes = [
        change("abs/float32/a", "fix", "fail", "pass"),
        *(change(f"op{number}/float32/a", ulp=number) for number in range(100)),
        *(change(f"cos/float32/{number}", ulp=1000 + number) for number in range(100)),
        change("sin/float32/a", new="crash", ulp=None),
    ]
    gaps = {"unmeasured": 1, "inconclusive": 1, "unsupported": 1, "unrelated": True}
    pairs = [pair(f"t{number}", *changes, dimensions={"driver": ("1", "2")}, **gaps) for number in range(50)]

    text = comment(diff(*pairs, only_old=("x",), only_new=("y",), absent=("mac",), absent_old=("pc",)))

    assert len(text.splitlines()) == 40
    cases = [line.split(" | ")[1] for line in text.splitlines() if line.startswith("| regression")]
    assert cases[:3] == ["sin/float32/a", "cos/float32/99 and 99 more", "op99/float32/a"]
    assert f"And {50 * (202 - 99 - len(cases)):,} more changes" in text
    assert "Absent from b, so not compared" in text
    assert "The comparison is incomplete" in text


def test_the_heading_says_no_regression_only_of_a_whole_comparison():
    assert comment(diff(pair("t"))).startswith("### opfarm: no regression\n")
    assert comment(diff(pair("t", unmeasured=1))).startswith("### opfarm: incomplete\n")


def test_names_stay_text():
    text = comment(diff(pair("@team | <img src=x>\n# [a](b)", change("`x`|**y**/float32/a"))))

    html = MarkdownIt().enable("table").render(text)
    assert html.count("<td>") == 5
    assert not any(mark in html for mark in ("@team", "<img", "<a ", "<code", "<strong", "<h1"))
