"""View a tensor that has no dimensions as complex numbers."""
import sys

import torch

parts = torch.ones(2)
if "--pair" not in sys.argv:
    parts = parts.sum()
try:
    print(torch.view_as_complex(parts))
except RuntimeError as refusal:
    print("refused:", refusal)
