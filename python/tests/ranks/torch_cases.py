"""What the PyTorch cases share. With TEST_DEVICE=cuda, the tensors are on each rank's GPU."""

import os

import torch
import torch.distributed as dist
from cases import chosen
from torch import nn

import c10d.torch  # noqa: F401

DEVICE = os.environ.get("TEST_DEVICE", "cpu")


def dense(tensor):
    return tensor.clone()


def gappy(tensor):
    """The same values, with a gap after each."""
    return torch.stack([tensor, torch.full_like(tensor, 99)], -1)[..., 0]


def rows(rank, count=2):
    return torch.arange(3.0 * count).reshape(count, 3) + 10 * rank


def threads():
    return set(os.listdir("/proc/self/task"))


def make_model():
    """In float32, as FSDP2 asks for AVG and PREMUL_SUM only for that and bfloat16."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 3))


def train(model, rank=0, size=1, lr=0.1):
    optimizer = torch.optim.SGD(model.parameters(), lr=lr, momentum=0.9, foreach=False)
    for step in range(4):
        torch.manual_seed(step)
        inputs, targets = (torch.randn(12, width).chunk(size)[rank] for width in (5, 3))
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return [getattr(each, "full_tensor", each.detach)() for each in model.parameters()]


def run_cases():
    if DEVICE == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.set_default_device("cuda")
        torch.cuda.set_stream(torch.cuda.Stream())  # on which a call on the default one would race
    dist.init_process_group("c10d")
    for each in chosen():
        each(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()
