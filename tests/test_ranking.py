import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import ndcg_score
from tables import fingerprint, grades, numeric, splits

from pyboost import BoostRanker, _core

OBJECTIVES = pytest.mark.parametrize("objective", ["lambdamart", "pairwise"])


def searches(rows=1500, seed=0):
    X, signal = numeric(rows, seed=seed)
    return X, grades(signal, 5).astype(float), np.random.default_rng(seed).integers(40, size=rows)


def pair_weights(objective, y, scores):
    """For one query: at [i, j], the weight of the pair in which i is the more relevant."""
    is_better = y[:, None] > y
    if objective == "pairwise":
        return is_better * 2 / max(len(y) - 1, 1)
    place, gain = np.argsort(np.argsort(-scores)), 2**y - 1
    discount = 1 / np.log2(2 + place)
    ideal = (np.sort(gain)[::-1] / np.log2(2 + np.arange(len(y))))[:32].sum()
    swap = abs(gain[:, None] - gain) * abs(discount[:, None] - discount) / (ideal or 1)
    return is_better * swap * (np.minimum(place[:, None], place) < 32)


def training_weights(objective, y, scores):
    weights = pair_weights(objective, y, scores) / (0.01 + abs(scores - scores[:, None]))
    pushed = 2 * (weights * expit(scores - scores[:, None])).sum()
    return weights * np.log2(1 + pushed) / (pushed or 1)


def derivatives(objective, y, scores, qid):
    data = _core.Table(len(y), 1, columns={0: y}), y, None, None, qid, _core.Team()
    return _core.Loss(objective, 1, []).derivatives(data, scores)[:, 0]


@OBJECTIVES
def test_derivatives_match_finite_differences(objective, isa):
    rng = np.random.default_rng(0)
    qid = rng.permutation(np.repeat(np.arange(6), [1, 2, 8, 9, 33, 70]))
    y, scores = rng.integers(4, size=len(qid)) * (qid != 2) * 1.0, rng.normal(size=len(qid))
    g, h = derivatives(objective, y, scores, qid)
    for rows in (np.flatnonzero(qid == query) for query in range(6)):
        weights = training_weights(objective, y[rows], scores[rows])
        for row, nudge in zip(rows, 1e-3 * np.eye(len(rows)), strict=True):
            below, at, above = (
                (weights * np.logaddexp(0, s - s[:, None])).sum()
                for s in (scores[rows] + sign * nudge for sign in (-1, 0, 1))
            )
            assert_allclose(
                [g[row], h[row]],
                [(above - below) / 2e-3, (above - 2 * at + below) / 1e-6],
                atol=1e-6,
            )


def test_a_large_query_is_dealt_into_parts_that_mix_its_rows():
    y = np.repeat([0.0, 1, 2], 1000)
    g = derivatives("pairwise", y, np.zeros(3000), np.zeros(3000))[0]
    assert_allclose(g.sum(), 0, atol=1e-9)
    assert g[y == 0].min() > abs(g[y == 1]).max() > 0 > g[y == 2].max()


@OBJECTIVES
def test_rows_may_come_in_any_order_under_any_labels(objective):
    X, y, qid = searches()
    weights, order = 1.0 + qid % 3, np.argsort(qid)
    model = BoostRanker(15, objective=objective)
    wanted = fingerprint(model.fit(X[order], y[order], weights[order], qid=qid[order]))
    assert fingerprint(model.fit(X, y, weights, qid=[f"query {q}" for q in qid])) == wanted


@OBJECTIVES
def test_it_learns_to_rank_and_reports_ndcg(objective):
    (X, y, qid), (X_new, y_new, qid_new) = searches(), searches(seed=1)
    model = BoostRanker(40, objective=objective, eval_metric=["pairwise", "ndcg@5", "ndcg"])
    model.fit(X, y, qid=qid, eval_set=[(X_new, y_new)], eval_qid=[qid_new])
    scores, curves = model.predict(X_new), model.evals_result_["validation_0"]
    queries = [qid_new == query for query in range(40)]
    for name, top in [("ndcg@5", 5), ("ndcg", None)]:
        wanted = np.mean([ndcg_score([2 ** y_new[q] - 1], [scores[q]], k=top) for q in queries])
        assert_allclose(curves[name][-1], wanted)
    assert_allclose(model.score(X_new, y_new, qid=qid_new), wanted)
    assert wanted > 0.95
    losses = [
        (
            pair_weights("pairwise", y_new[q], scores[q])
            * np.logaddexp(0, scores[q] - scores[q, None])
        ).sum()
        / q.sum()
        for q in queries
    ]
    assert_allclose(curves["pairwise"][-1], np.mean(losses))


def test_a_query_weighs_as_its_copies():
    X, y, qid = searches()
    twice = qid < 10
    copied = [np.concatenate([part, part[twice]]) for part in (X.round(1), y)]
    model = BoostRanker(5, max_depth=3)
    wanted = model.fit(*copied, qid=np.append(qid, qid[twice] + 100)).predict(X)
    assert_allclose(model.fit(X.round(1), y, 1 + twice, qid=qid).predict(X), wanted, atol=1e-9)


def test_early_stopping_holds_out_whole_queries():
    X, y, qid = searches()
    seen = []

    def sizes(y, scores, qid):
        seen.append(np.bincount(qid))
        return 0.0

    BoostRanker(2, early_stopping_rounds=5, eval_metric=sizes).fit(X, y, qid=qid)
    held = np.flatnonzero(seen[-1])
    assert len(held) == 4
    assert_array_equal(seen[-1][held], np.bincount(qid)[held])


def test_a_custom_copy_gives_the_same_trees():
    X, y, qid = searches()

    def copy(y, scores, qid):
        return tuple(derivatives("lambdamart", y, scores, qid))

    ours, theirs = (BoostRanker(5, objective=o).fit(X, y, qid=qid) for o in ("lambdamart", copy))
    assert list(map(splits, ours.trees_)) == list(map(splits, theirs.trees_))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qid": None}, "needs qid"),
        ({"qid": [0, 0, 1]}, "qid has 3"),
        ({"qid": [0, None, 1, 1]}, "qid contains a missing value"),
        ({"y": [0, 32, 1, 0]}, "value 32, .* from 0 to 31. These take it: 'pairwise'"),
        ({"sample_weight": [1, 2, 1, 1]}, "same for all the rows of a query"),
        ({"eval_set": [(np.eye(4), [0, 1, 0, 1])]}, r"needs eval_qid\[0\]"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        BoostRanker().fit(**{"X": np.eye(4), "y": [0, 1, 0, 1], "qid": [0, 0, 1, 1]} | change)
