"""Fine-tune MiniLM on five-level sentiment (SST-5, Socher et al. 2013), with and without an ordinal head.

The folder holds train.csv.gz and test.csv.gz, with the columns `text` and `rank`. Needs transformers and accelerate.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import softmax
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

from ordinate.nn import OrdinalHead

NAME = "sentence-transformers/all-MiniLM-L6-v2"
LEVELS = ["very negative", "negative", "neutral", "positive", "very positive"]
SERVE = """
import sys, transformers
rate = transformers.pipeline("text-classification", sys.argv[1])
for text in ["A dull, lifeless mess.", "It is a film.", "A stunning, unforgettable masterpiece."]:
    print(text, rate(text))
assert "ordinate" not in sys.modules
"""


def fine_tune(train, is_ordinal, seed, scratch):
    set_seed(seed)
    model = AutoModelForSequenceClassification.from_pretrained(NAME, id2label=dict(enumerate(LEVELS)))
    if is_ordinal:
        model.classifier = OrdinalHead.like(model.classifier)
    options = TrainingArguments(
        scratch, num_train_epochs=2, learning_rate=5e-5, seed=seed, save_strategy="no", report_to="none"
    )
    trainer = Trainer(model, options, train_dataset=encode(train), processing_class=tokenizer)
    trainer.train()
    if is_ordinal:
        model.classifier = model.classifier.to_linear()
    return trainer


def encode(frame):
    return [
        {**tokenizer(text), "labels": rank} for text, rank in zip(frame["text"], frame["rank"], strict=True)
    ]


def scores(logits, ranks):
    pmf = softmax(logits, axis=1)
    cdf = pmf.cumsum(1)[:, :-1]
    return {
        "MAE": abs((cdf < 0.5).sum(1) - ranks).mean(),
        "log loss": -np.log(pmf[np.arange(len(ranks)), ranks]).mean(),
        "RPS": ((cdf - (ranks[:, None] <= np.arange(cdf.shape[1]))) ** 2).mean(),
        **{f"picks {rank}": (pmf.argmax(1) == rank).mean() for rank in range(len(LEVELS))},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1600, help="how many sentences to train on")
    parser.add_argument("--seeds", type=int, default=1, help="how many runs to average")
    parser.add_argument("--save", default="sst5-rater", help="the folder for the ordinal model")
    arguments = parser.parse_args()
    train, test = (pd.read_csv(arguments.folder / f"{part}.csv.gz") for part in ("train", "test"))
    tokenizer, results = AutoTokenizer.from_pretrained(NAME), {}
    for seed in range(arguments.seeds):
        sample = train.sample(min(arguments.rows, len(train)), random_state=seed)
        for head, is_ordinal in {"cross-entropy": False, "ordinal head": True}.items():
            with TemporaryDirectory() as scratch:
                trainer = fine_tune(sample, is_ordinal, seed, scratch)
                results[head, seed] = scores(*trainer.predict(encode(test))[:2])
    trainer.save_model(arguments.save)
    print(pd.DataFrame(results).T.groupby(level=0).mean().round(3).to_string(), flush=True)
    subprocess.run([sys.executable, "-c", SERVE, arguments.save], check=True)
