"""The quotas that keep a command's notes within one screen."""

import pytest

from opfarm_orchestrator.cli import screen


@pytest.mark.parametrize("width", [40, 100])
def test_notes_and_progress_leave_over_half_of_the_screen(monkeypatch, capsys, width):
    monkeypatch.setattr(screen, "width", lambda: width)
    with screen.bounded(True):
        with screen.few_notes():
            for number in range(500):
                screen.note(f"note {number}")
        for _ in range(500):
            screen.progress("a worker is at work\n" * 40)
        left = screen.left()

    lines = capsys.readouterr().err.splitlines()
    assert left == 70 - screen.height_of(lines) > 40
    assert lines[10:12] == ["note 10", "--all prints 489 more notes."]
    assert lines[-1] == "--all prints further progress."


def test_a_logs_lines_of_progress_last_through_a_night():
    with screen.bounded(True):
        seconds = 0
        for _ in range(10):
            seconds += screen.pause()
            screen.progress("lab 1/2")

    assert seconds > 8 * 3600


def test_without_the_bound_nothing_is_held_back(capsys):
    with screen.bounded(False), screen.few_notes():
        for _ in range(100):
            screen.note("note")
            screen.progress("progress")

    assert len(capsys.readouterr().err.splitlines()) == 200
