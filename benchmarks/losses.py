"""Forward plus backward time of the losses, beside coral-pytorch and spacecutter.

pip install --no-deps coral-pytorch spacecutter
python benchmarks/losses.py [--device cuda]
"""

import argparse

import torch
from coral_pytorch.losses import coral_loss, corn_loss
from spacecutter.losses import cumulative_link_loss
from spacecutter.models import LogisticCumulativeLink
from timing import best_times

from ordinate.nn import CORNLoss, CumulativeLinkLoss, OrdinalNLLLoss

SHAPES = [(128, 5), (128, 16), (128, 100), (4096, 5), (4096, 16), (4096, 100), (16384, 100), (262144, 5)]


def training_step(loss, *leaves):
    def step():
        for leaf in leaves:
            leaf.grad = None
        loss().backward()
        if leaves[0].is_cuda:
            torch.cuda.synchronize()

    return step


def compare(rows, levels, device):
    ranks = torch.randint(levels, (rows,), device=device)
    logits = torch.randn(rows, levels - 1, device=device, requires_grad=True)
    score = torch.randn(rows, device=device, requires_grad=True)
    column, rank_column = score.detach()[:, None].requires_grad_(), ranks[:, None]
    cuts = torch.arange(levels - 1, device=device)
    link = LogisticCumulativeLink(levels).to(device)
    coral, corn, likelihood = CumulativeLinkLoss(), CORNLoss(), OrdinalNLLLoss()
    pairs = [
        (
            training_step(lambda: coral(logits, ranks), logits),
            training_step(lambda: coral_loss(logits, (ranks[:, None] > cuts).float()), logits),
        ),
        (
            training_step(lambda: corn(logits, ranks), logits),
            training_step(lambda: corn_loss(logits, ranks, levels), logits),
        ),
        (
            training_step(lambda: likelihood(score, ranks, thresholds=link.cutpoints), score, link.cutpoints),
            training_step(lambda: cumulative_link_loss(link(column), rank_column), column, link.cutpoints),
        ),
    ]
    for ours, peer in pairs:
        times = best_times({"ours": ours, "peer": peer})
        yield f"{times['peer'] / times['ours']:.1f}x ({times['ours'] * 1e6:,.0f} µs)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    torch.manual_seed(0)
    print("| rows | levels | against `coral_loss` | against `corn_loss` | against spacecutter |")
    print("|---|---|---|---|---|")
    for rows, levels in SHAPES:
        print(f"| {rows:,} | {levels} | {' | '.join(compare(rows, levels, device))} |", flush=True)
