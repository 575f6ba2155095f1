import os
import subprocess
import sys

import pytest
import torch
from torch import distributed
from torch.testing import assert_close

from ordinate import nn
from ordinate.nn.metrics import QuadraticKappa, RankedProbabilityScore


def results(rows, wrap):
    torch.manual_seed(0)
    features, ranks, weight, head = (
        torch.randn(40, 3),
        torch.randint(4, (40,)),
        torch.rand(40),
        nn.CORALHead(3, 4),
    )
    features, ranks, weight = features[rows], ranks[rows], (weight * (torch.arange(40) > 12))[rows]
    model, found = wrap(head), []
    total, processes = weight.sum(), distributed.get_world_size() if distributed.is_initialized() else 1
    if processes > 1:
        distributed.all_reduce(total)
    for loss in (
        lambda: nn.OrdinalNLLLoss()(model(features), ranks),
        lambda: (
            nn.OrdinalNLLLoss(reduction="sum")(model(features), ranks, sample_weight=weight)
            * processes
            / total
        ),
    ):
        head.zero_grad()
        loss().backward()
        found += [parameter.grad.clone() for parameter in head.parameters()]
    for metric in (QuadraticKappa(4), RankedProbabilityScore(4)):
        metric.update(nn.OrdinalNLLLoss().distribution(head(features)), ranks, weight)
        found.append(metric.compute())
    return found


def work(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    torch.save(
        results(slice(20 * rank, 20 * rank + 20), torch.nn.parallel.DistributedDataParallel),
        f"{folder}/{rank}.pt",
    )
    distributed.destroy_process_group()


@pytest.mark.skipif(not os.path.exists("/sys/class/net/lo"), reason="names Linux's loopback interface")
def test_two_processes_give_the_gradients_and_metrics_of_one(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    workers = [
        subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=environment)
        for rank in range(2)
    ]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), results(slice(None), lambda head: head))


if __name__ == "__main__":
    work(int(sys.argv[1]), sys.argv[2])
