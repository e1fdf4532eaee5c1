title: A TorchScript call crashes once sentencepiece is imported after torch
featured: true
source: https://github.com/aws/deep-learning-containers/issues/750
cause: >-
  With sentencepiece 0.1.92 or 0.1.94 loaded after torch, the first TorchScript call jumps to a bad address
  from c10::detail::LogAPIUsageFakeReturn.
fix: https://github.com/google/sentencepiece/issues/505
notes: >-
  On stock wheels this matches the report's stack, frames 1 to 7. Amazon's Elastic Inference build of torch
  was not run, since it is not on PyPI. That the reporter met this crash, by importing transformers, is inferred.
packages: [torch, sentencepiece]
needs: [torch>=1.2, sentencepiece]
run: jit_sentencepiece.py
expect:
  - {when: [torch<1.5, "sentencepiece>=0.1.92,<=0.1.94"], outcome: segfault, frame: LogAPIUsageFakeReturn}
  - pass
variants:
  torch-first:
    description: Load a TorchScript model, import sentencepiece, then call the model.
    args: report
  no-sentencepiece:
    role: control
    description: sentencepiece is installed but never imported.
    args: none
  sentencepiece-first:
    role: workaround
    description: Import sentencepiece before torch.
    args: sp-first
