"""A TorchScript call, with sentencepiece imported at the point that the argument names."""
import io
import sys
mode = sys.argv[1]
if mode == "sp-first":
    import sentencepiece  # noqa: F401
import torch


class Double(torch.nn.Module):
    def forward(self, x):
        return x + x


blob = io.BytesIO()
torch.jit.save(torch.jit.script(Double()), blob)
blob.seek(0)
model = torch.jit.load(blob)
x = torch.ones(3)
if mode == "report":
    import sentencepiece  # noqa: F401, F811
print("calling", flush=True)
with torch.no_grad(), torch.jit.optimized_execution(True):
    model(x)
print("DONE")
