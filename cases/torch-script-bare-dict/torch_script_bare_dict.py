"""Compile a function whose argument is annotated Dict, with no key or value type."""
import sys
from typing import Dict

import torch

Scores = Dict[str, float] if "--typed" in sys.argv else Dict


def count(scores: Scores) -> int:
    return len(scores)


try:
    torch.jit.script(count)
except RuntimeError as refusal:
    print("refused:", refusal)
