"""A gradient hook that unregisters itself while it runs, and returns a new gradient."""
import sys
import time

import torch

handles, kept = [], []


def once(scale):
    def rescale(gradient):
        handles.pop().remove()
        return gradient * scale

    if "--keep" in sys.argv:
        kept.append(rescale)
    return rescale


weights = torch.ones(3, requires_grad=True)
handles.append(weights.register_hook(once(2)))
weights.sum().backward()
assert weights.grad.tolist() == [2, 2, 2]
time.sleep(0.3)  # Exiting right after backward() can meet an unrelated hang in Engine::~Engine.
