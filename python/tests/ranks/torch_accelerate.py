"""The manual's recipe for accelerate."""

import torch
import torch.distributed as dist
from accelerate import Accelerator
from torch_cases import make_model, train

dist.init_process_group("c10d")
accelerator = Accelerator(cpu=True)
model = accelerator.prepare(make_model())
assert isinstance(model, torch.nn.parallel.DistributedDataParallel)
assert dist.get_backend(model.process_group) == "c10d"
weights = train(model, accelerator.process_index, accelerator.num_processes)
torch.testing.assert_close(weights, train(make_model()))
assert accelerator.gather(torch.tensor([dist.get_rank()])).tolist() == [0, 1]
