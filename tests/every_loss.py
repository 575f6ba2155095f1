"""The losses that share one contract, and input for them."""

from functools import partial

import torch

from ordinate import nn

K = 4
LOSSES = {
    "cross-entropy": nn.OrdinalCrossEntropyLoss,
    "coral": nn.CumulativeLinkLoss,
    "coral-loglog": partial(nn.CumulativeLinkLoss, "loglog"),
    "cumulative": nn.OrdinalNLLLoss,
    "probit": partial(nn.OrdinalNLLLoss, link="probit"),
    "adjacent": partial(nn.OrdinalNLLLoss, "adjacent"),
    "corn": nn.CORNLoss,
    "rps": nn.RankedProbabilityLoss,
    "softmax-rps": partial(nn.RankedProbabilityLoss, "softmax"),
}
SOFTMAX = LOSSES["cross-entropy"], LOSSES["softmax-rps"]


def batch(make, *rows):
    width = K if make in SOFTMAX else K - 1
    logits = torch.randn(rows[0], width, *rows[1:]).sort(1, descending=True).values
    return logits.requires_grad_(), torch.randint(K, rows)
