"""A convolution run in the parent, then again in a forked DataLoader worker."""
import argparse
import torch
import torch.utils.data
from torch.nn import functional

p = argparse.ArgumentParser()
p.add_argument("--length", type=int, default=24000)
p.add_argument("--kernel", type=int, default=2)
p.add_argument("--workers", type=int, default=1)
p.add_argument("--dims", type=int, default=1)
p.add_argument("--no-warm", action="store_true")
p.add_argument("--start")
a = p.parse_args()


def smooth(_=None):
    lead = (1,) * (a.dims + 1)
    conv = functional.conv1d if a.dims == 1 else functional.conv2d
    return conv(torch.ones(*lead, a.length), torch.ones(*lead, a.kernel))


if __name__ == "__main__":
    if not a.no_warm:
        smooth()
    start = {"multiprocessing_context": a.start} if a.start else {}
    (got,) = torch.utils.data.DataLoader([0], num_workers=a.workers, collate_fn=smooth, **start)
    assert bool((got == a.kernel).all()), "wrong result"
    print("DONE")
