"""OrdinalBoosting beside LightGBM's own regression objective, for the same trees; and OrdinalMLP on Fireman.

python benchmarks/boosting.py [FIREMAN_FOLDER]
"""

import sys
import time

import lightgbm
import pandas as pd
from linear import simulate
from timing import best_times

from ordinate import OrdinalBoosting, OrdinalMLP, metrics

X, y = simulate(1_000_000, 50, 5)
trees = {"num_leaves": 31, "learning_rate": 0.1, "n_estimators": 100}
others = {"extra_trees": False, "min_data_in_leaf": 20}
times = best_times(
    {
        "ours": lambda: OrdinalBoosting(**trees, early_stopping=False, lightgbm_params=others).fit(X, y),
        "peer": lambda: lightgbm.LGBMRegressor(**trees, verbose=-1).fit(X, y),
    },
    rounds=1,
)
print(
    f"1,000,000 x 50, 100 trees: {times['ours']:.1f} s, {times['ours'] / times['peer']:.2f} times LightGBM's"
)

for folder in sys.argv[1:]:
    train, test = (pd.read_csv(f"{folder}/{name}.csv.gz") for name in ("train", "test"))
    start = time.perf_counter()
    model = OrdinalMLP(random_state=0).fit(train.drop(columns="response"), train["response"])
    error = metrics.mean_absolute_error(test["response"], model.predict(test.drop(columns="response")))
    print(f"Fireman: test MAE {error:.4f} in {time.perf_counter() - start:.1f} s")
