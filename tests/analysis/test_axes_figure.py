"""The figure "Validity against integrity"."""

from collections import Counter

import pytest

from contractbench.analysis.figures.profiles import failure_profile
from contractbench.analysis.figures.scatters import validity_against_integrity
from contractbench.analysis.leaderboard import boards_of
from contractbench.analysis.loading import load_groups
from contractbench.analysis.outcome import LABEL_AXES
from tests.support.results import CUT, EXPIRED, store, store_published, store_runs


def board_of(root):
    with load_groups(root) as results:
        return boards_of(results.groups)[0]


def points(board):
    """By agent, the shares that failed on validity and on integrity, and the marker."""
    _diagonal, *marks = validity_against_integrity(board).axes[0].lines
    return {
        group.name: (*mark.get_xydata()[0], mark.get_marker())
        for group, mark in zip(board.groups, marks, strict=True)
    }


def test_a_failure_counts_on_the_axis_of_its_label_and_not_of_its_task(tmp_path):
    store(tmp_path, "mangler", "timed", 0, 0, violations=[CUT], suite="validity")
    store(tmp_path, "mangler", "exact", 0, 1, suite="integrity")
    assert points(board_of(tmp_path)) == {"mangler": (0, 0.5, "o")}


def test_it_agrees_with_the_bars_of_the_failures_beside_it(tmp_path):
    endings = [(1, [EXPIRED]), (0.5, [CUT, EXPIRED]), (0, [CUT]), (0, [CUT]), (0, []), (None, [])]
    for run, (reward, violations) in enumerate(endings):
        store(tmp_path, "mixed", "t", run, reward, violations=violations)
    board, bars = board_of(tmp_path), Counter()
    for label in failure_profile(board).axes[0].containers:
        bars[LABEL_AXES[label.get_label()]] += label[0].get_width()
    assert points(board)["mixed"][:2] == pytest.approx((bars["validity"], bars["integrity"]))
    assert points(board)["mixed"][:2] == (1 / 5, 2 / 5)


def test_an_agent_that_does_nothing_is_told_apart_from_one_that_passes(tmp_path):
    store_runs(tmp_path, "idle", {"t": [0, 0]})
    store_runs(tmp_path, "able", {"t": [1, 1]})
    assert validity_against_integrity(board_of(tmp_path)) is None
    store_runs(tmp_path, "late", {"t": [0, 0]}, violations=[EXPIRED])
    board = board_of(tmp_path)
    assert points(board) == {"able": (0, 0, "o"), "idle": (0, 0, "s"), "late": (1, 0, "o")}
    words = " ".join(text.get_text() for text in validity_against_integrity(board).axes[0].texts)
    words = words.replace("\n", " ")
    for phrase in ("idle 0 validity, 0 integrity, 2 other, of 2", "0% is no proof of skill", "A square has"):
        assert phrase in words


def test_the_published_runners_own_labels_have_their_axes(tmp_path):
    for run, label in enumerate(["REVOKED_TOKEN", "SIGNATURE_MISMATCH", "SIGNATURE_MISMATCH", "UNHEARD_OF"]):
        store_published(tmp_path, "p/theirs", "t", run, 0, [label])
    assert points(board_of(tmp_path)) == {"p/theirs": (0.25, 0.5, "s")}
