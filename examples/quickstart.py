"""Train an ordinal network to predict how long a computing job will take, then decode and score it."""

import numpy as np
import pandas as pd
import torch

from ordinate import Levels, datasets, metrics
from ordinate.nn import CORALHead, OrdinalNLLLoss

torch.manual_seed(0)
jobs = datasets.load_job_durations().sample(frac=1, random_state=0)
train, test = slice(0, 3500), slice(3500, None)

levels = Levels.of(jobs["duration"])
ranks = torch.tensor(levels.encode(jobs["duration"]))
numbers = np.log1p(jobs.select_dtypes("number"))
numbers = (numbers - numbers[train].mean()) / numbers[train].std()
features = torch.tensor(numbers.join(pd.get_dummies(jobs[["protocol", "day"]])).to_numpy("float32"))

model = torch.nn.Sequential(
    torch.nn.Linear(features.shape[1], 64),
    torch.nn.SiLU(),
    CORALHead(64, len(levels), counts=ranks[train].bincount()),
)
loss_fn = OrdinalNLLLoss()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
for _ in range(30):
    for rows in torch.randperm(train.stop).split(128):
        optimizer.zero_grad()
        loss_fn(model(features[rows]), ranks[rows]).backward()
        optimizer.step()

with torch.no_grad():
    dist = loss_fn.distribution(model(features[test]), levels=levels)
truth = jobs["duration"][test]
table = pd.DataFrame(dist.pmf, columns=dist.levels).assign(median=dist.median(), truth=truth.to_numpy())
print(table.head(8).to_string(float_format="%.3f"), end="\n\n")
for metric in (metrics.mean_absolute_error, metrics.quadratic_kappa, metrics.ranked_probability_score):
    print(f"{metric.__name__:26}{metric(truth, dist):.3f}")
