"""Starts twice, under whatever launched it. With a file's name, it spawns the ranks itself."""

import sys

import torch
import torch.distributed as dist

import c10d.torch  # noqa: F401


def main(rank=-1, store=None):
    for turn in range(2):
        options = {"init_method": f"file://{store}{turn}", "rank": rank, "world_size": 2}
        dist.init_process_group("c10d", **(options if store else {}))
        tensor = torch.tensor([dist.get_rank() + 1])
        dist.all_reduce(tensor)
        assert tensor == 3
        if turn == 0:  # the second group is left to the process's exit
            dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        torch.multiprocessing.spawn(main, (sys.argv[1],), nprocs=2)
    else:
        main()
