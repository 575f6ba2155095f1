"""Compare heads and losses on the Fireman table of the CORN paper (Shi et al. 2021).

The folder holds train.csv.gz, valid.csv.gz and test.csv.gz, with ranks in the column `response`.
Each model keeps the epoch with the lowest validation error, and sees the test file once.
"""

import argparse
import copy
import time
from pathlib import Path

import pandas as pd
import torch
from tqdm import trange

from ordinate import metrics, nn

WIDTH, BATCH = 128, 256
METHODS = {
    "ordinal head": (nn.OrdinalHead, nn.OrdinalCrossEntropyLoss()),
    "CORAL": (nn.CORALHead, nn.CumulativeLinkLoss()),
    "CORN": (nn.CORNHead, nn.CORNLoss()),
    "cumulative likelihood": (nn.CORALHead, nn.OrdinalNLLLoss()),
    "cross-entropy": (torch.nn.Linear, nn.OrdinalCrossEntropyLoss()),
}


def read_splits(folder):
    frames = [pd.read_csv(folder / f"{name}.csv.gz") for name in ("train", "valid", "test")]
    ranks = [torch.tensor(frame.pop("response").to_numpy()) for frame in frames]
    features = [((frame - frames[0].mean()) / frames[0].std()).to_numpy("float32") for frame in frames]
    return zip(map(torch.tensor, features), ranks, strict=True)


def fit(name, train, valid, epochs):
    (head, loss_fn), (features, ranks) = METHODS[name], train
    model = torch.nn.Sequential(
        torch.nn.Linear(features.shape[1], WIDTH),
        torch.nn.SiLU(),
        torch.nn.Linear(WIDTH, WIDTH),
        torch.nn.SiLU(),
        head(WIDTH, int(ranks.max()) + 1),
    )
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    best_error, best_model = float("inf"), model
    for _ in (progress := trange(epochs, desc=name, disable=None, leave=False)):
        for rows in torch.randperm(len(ranks)).split(BATCH):
            optimizer.zero_grad()
            loss_fn(model(features[rows]), ranks[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            error = metrics.mean_absolute_error(valid[1], loss_fn.distribution(model(valid[0])))
        progress.set_postfix(validation_mae=error)
        if error < best_error:
            best_error, best_model = error, copy.deepcopy(model)
    return best_model.requires_grad_(False), loss_fn, best_error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train, valid, (test_features, test_ranks) = read_splits(arguments.folder)
    table = {}
    for name in METHODS:
        torch.manual_seed(arguments.seed)
        start = time.perf_counter()
        model, loss_fn, validation_error = fit(name, train, valid, arguments.epochs)
        dist = loss_fn.distribution(model(test_features))
        table[name] = {
            "valid MAE": validation_error,
            "test MAE": metrics.mean_absolute_error(test_ranks, dist),
            "kappa": metrics.quadratic_kappa(test_ranks, dist),
            "RPS": metrics.ranked_probability_score(test_ranks, dist),
            "log loss": metrics.log_loss(test_ranks, dist),
            "seconds": round(time.perf_counter() - start, 1),
        }
    print(pd.DataFrame(table).T.round(4).to_string())
