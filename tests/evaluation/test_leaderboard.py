from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from homeact.evaluation.leaderboard import (
    LeaderboardEntry,
    apply_holm_correction,
    build_leaderboard,
    compute_paired_p_value,
    cross_validate_selection,
)
from homeact.evaluation.metrics import compute_metrics
from homeact.reporting.leaderboard_report import write_leaderboard_report


def make_entry(name, is_correct, groups, leaks=False):
    labels = np.resize(["a", "b"], len(is_correct))
    predicted = np.where(is_correct, labels, np.resize(["b", "a"], len(is_correct)))
    table = pd.DataFrame({"path": range(len(is_correct)), "label": labels, "predicted": predicted})
    table = table.assign(start=0, fold=0, group=groups, confidence=0.9, p_a=0.5, p_b=0.5)
    metadata = {"model": name, "features": "default", "split": "folds", "data": "toy"}
    costs = {"latency_ms": 1.0, "size_mb": 1.0, "leaks": leaks, "cautions": []}
    return LeaderboardEntry(
        name, Path(name), compute_metrics(table, ["a", "b"], 1.0) | metadata | costs, table
    )


def test_selection_among_random_entries_is_unbiased():
    rng, groups = np.random.default_rng(0), np.arange(200) // 10
    comparisons = [rng.random((200, 30)) < 0.5 for _ in range(25)]
    assert np.mean([is_correct.mean(axis=0).max() for is_correct in comparisons]) > 0.56
    unbiased_accuracy = np.mean(
        [cross_validate_selection(is_correct * 1.0, groups).mean() for is_correct in comparisons]
    )
    assert unbiased_accuracy == pytest.approx(0.5, abs=0.02)


def test_clear_winner_keeps_its_score_and_only_large_difference_is_significant():
    groups, indices = np.arange(400) // 20, np.arange(400)
    good = indices % 10 > 0
    entries = [make_entry("poor", indices % 4 < 2, groups), make_entry("good", good, groups)]
    assert build_leaderboard(entries, {}).fair_accuracy == pytest.approx(0.9)
    leaderboard = build_leaderboard(
        [*entries, make_entry("near", good & (indices != 1), groups)], {"broken": "failed: no"}
    )
    assert leaderboard.table["name"].tolist() == ["good", "near", "poor", "broken"]
    assert leaderboard.table["against_best"][:3].tolist() == ["best", "within chance", "worse"]


def test_difference_within_one_group_is_not_significant():
    groups = np.arange(4000) // 1000
    assert compute_paired_p_value((groups == 0) * 1.0, groups) > 0.3


def test_paired_p_value_matches_t_test_for_equal_groups():
    means = np.array([0.1, 0.5, -0.2, 0.4, 0.3])
    p_value = compute_paired_p_value(np.repeat(means, 50), np.repeat(range(5), 50))
    assert p_value == pytest.approx(stats.ttest_1samp(means, 0).pvalue)


def test_holm_correction_matches_worked_example():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005]) == pytest.approx(
        [0.03, 0.06, 0.06, 0.02]
    )


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_correction_lies_between_raw_and_bonferroni(p_values):
    for raw, adjusted in zip(p_values, apply_holm_correction(p_values), strict=True):
        assert raw <= adjusted <= min(1, raw * len(p_values))


def test_leaky_entry_ranks_last_and_different_items_are_not_compared():
    group_disjoint = make_entry("disjoint", np.arange(40) % 4 > 0, np.arange(40) // 10)
    leaderboard = build_leaderboard(
        [make_entry("leaky", np.ones(20, bool), np.arange(20) // 10, leaks=True), group_disjoint],
        {},
    )
    assert leaderboard.winner is group_disjoint
    assert leaderboard.table["against_best"].tolist() == ["best", "other test items"]
    assert leaderboard.fair_accuracy is None


def test_entry_names_are_escaped_in_html_and_csv(tmp_path):
    write_leaderboard_report(
        build_leaderboard([make_entry("=<b>x", np.arange(8) > 0, np.zeros(8, int))], {}), tmp_path
    )
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "leaderboard.csv")["name"][0] == "'=<b>x"
