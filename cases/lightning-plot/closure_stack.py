"""The same crash with torch alone.

inspect.stack() kept in a local, as pandas 1.4.1 keeps it, ties Adam.step's frame, and so p.grad, to a cycle.
"""
import gc
import inspect
import time
import torch

line = torch.nn.Linear(1, 1)
adam = torch.optim.Adam(line.parameters())


def peek():
    frames = inspect.stack()  # noqa: F841


def closure():
    peek()
    adam.zero_grad()
    line(torch.ones(1)).sum().backward()


gc.disable()
for step in range(12):
    print("step", step, flush=True)
    adam.step(closure)
    gc.collect()
time.sleep(0.2)  # torch 1.8.0 can hang in ~Engine if it exits right after backward()
print("DONE")
