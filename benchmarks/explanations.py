"""SHAP values against XGBoost's, on the same trees."""

import numpy as np
import pandas as pd
import xgboost
from harness import at_least, print_header, print_row, timed
from tables import draw, generated_sparse

import pyboost


def explanations(options):
    X, y = draw(100_000, 28, 0, binary=True)
    wide, _, wide_y, _ = generated_sparse(20_000, 2_000, 0.01)
    frame = pd.DataFrame(X).add_prefix("x")

    def fitted(table, labels, depth):
        peer = xgboost.XGBClassifier(n_estimators=100, max_depth=depth, learning_rate=0.1)
        return peer.set_params(n_jobs=options.threads).fit(table, labels)

    usual, deep, named, sparse = (
        fitted(X, y, 6),
        fitted(X, y, 12),
        fitted(frame, y, 6),
        fitted(wide, wide_y, 6),
    )
    cases = [
        ("10,000 rows", usual, X[:10_000], False, 5),
        ("100 rows", usual, X[:100], False, None),
        ("one row", usual, X[:1], False, 2),
        ("depth 12, 2,000 rows", deep, X[:2000], False, 2),
        ("depth 12, one row", deep, X[:1], False, 2),
        ("pandas, 10,000 rows", named, frame[:10_000], False, None),
        ("pandas, one row", named, frame[:1], False, None),
        ("sparse, 5,000 x 2,000", sparse, wide[:5000], False, None),
        ("interactions, 2,000 rows", usual, X[:2000], True, None),
    ]
    print_header("SHAP values of 100 trees, ms", "", "pyboost", "XGBoost", "ratio", "largest gap")
    for label, peer, rows, interactions, target in cases:
        own = pyboost.import_model(peer).set_params(n_jobs=options.threads)
        explain = own.predict_interactions if interactions else own.predict_contributions
        booster, matrix = peer.get_booster(), xgboost.DMatrix(rows)  # made beforehand, untimed
        wanted = {"pred_interactions" if interactions else "pred_contribs": True}
        seconds, ours = timed(lambda explain=explain, rows=rows: explain(rows), enough=1)
        peer_seconds, theirs = timed(
            lambda b=booster, m=matrix, w=wanted: b.predict(m, **w), enough=1
        )
        ratio = peer_seconds / seconds
        times = f"{1000 * seconds:.3g}", f"{1000 * peer_seconds:.4g}"
        verdict = at_least(ratio, target) if target else f"{ratio:.2f}x"
        print_row(label, *times, verdict, f"{np.abs(ours - theirs).max():.0e}")
