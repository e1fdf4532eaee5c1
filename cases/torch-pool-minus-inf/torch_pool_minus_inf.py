"""Backward through adaptive max pooling of an input that is wholly masked with -inf."""
import sys
import time

import torch

fill = -1e9 if "--finite" in sys.argv else float("-inf")
for _ in range(20):
    masked = torch.full((1, 1, 4, 4), fill, dtype=torch.float64, requires_grad=True)
    torch.nn.functional.adaptive_max_pool2d(masked, 1).sum().backward()
    print(masked.grad.sum().item())
    masked.grad = None
time.sleep(0.3)  # Exiting right after backward() can meet an unrelated hang in Engine::~Engine.
