"""Ask linalg.eig for the eigenvalues of a matrix of NaNs."""
import sys

import torch

matrix = torch.full((4, 4), 1.0 if "--finite" in sys.argv else float("nan"))
try:
    print(torch.linalg.eig(matrix)[0])
except RuntimeError as refusal:
    print("refused:", refusal)
