# Every case in cases/ is planned in every environment: these, and those that the cases add in their own
# case.yaml. The format is in docs/yaml.md.
# After a change here, run `crashmatrix lock --all`.
environments:
  torch-{torch}:
    pypi: ["torch=={torch}", numpy, "{pandas}", "{matplotlib}", "{lightning}", "{sentencepiece}"]
    imports: [matplotlib.pyplot]
    include:
      - &day {torch: 1.7.1, python: 3.8, date: 2020-12-10, pandas: pandas, matplotlib: matplotlib,
              lightning: pytorch-lightning, sentencepiece: sentencepiece}
      - {<<: *day, torch: 1.8.0, date: 2021-03-05}
      - {<<: *day, torch: 1.8.1, date: 2021-03-26}
      - {<<: *day, torch: 1.10.2, python: 3.9.10, date: 2022-02-15, pandas: pandas==1.4.1,
         lightning: pytorch-lightning==1.5.10}
      - {<<: *day, torch: 1.12.0, python: 3.9, date: 2022-06-29}
      # The oldest default that PyPI serves, so it carries the pandas of the sparse-embedding report.
      # Python 3.6 is its last release: in 3.6.5, multiprocessing cannot pass a tensor under glibc 2.28.
      - &early {<<: *day, torch: 1.3.1, python: 3.6.15, conda-date: latest, date: 2019-11-08, lightning: "",
                pandas: pandas==0.20.3, sentencepiece: sentencepiece==0.1.94}

      - &extended {<<: *early, torch: 1.0.1, date: 2019-02-08, pandas: pandas, extended: true}
      - {<<: *extended, torch: 1.1.0, date: 2019-05-01}
      - {<<: *extended, torch: 1.2.0, date: 2019-08-09}
      - {<<: *extended, torch: 1.4.0, date: 2020-01-16}
      - {<<: *extended, torch: 1.5.0, date: 2020-04-22}
      - {<<: *day, torch: 1.6.0, date: 2020-10-31, extended: true}
      - {<<: *day, torch: 1.9.0, python: 3.9, date: 2021-06-18, extended: true}
      - {<<: *day, torch: 1.11.0, python: 3.9, date: 2022-03-11, extended: true}

  # The report's pandas, matplotlib and Lightning with the fixed torch, so that nothing else explains the pass.
  torch-1.12.0-pandas-1.4.1:
    python: 3.9.10
    date: 2022-02-15
    pypi: [torch==1.12.0, numpy, pandas==1.4.1, matplotlib, pytorch-lightning==1.5.10]
    imports: [matplotlib.pyplot]
    extended: true

  # PyPI has no torch below 1.0. These are locked on first use, where PyTorch's address can be reached.
  torch-{release}:
    python: 3.6.15
    conda-date: latest
    wheels: "https://download.pytorch.org/whl/{wheel}"
    pypi: [numpy, "{pandas}", matplotlib]
    optional: true
    include:
      - {release: 0.2.0, date: 2017-08-15, pandas: pandas==0.20.3,
         wheel: cu75/torch-0.2.0.post3-cp36-cp36m-manylinux1_x86_64.whl}
      - {release: 0.3.0, date: 2017-12-06, pandas: pandas, extended: true,
         wheel: cu75/torch-0.3.0.post4-cp36-cp36m-linux_x86_64.whl}
      - {release: 0.4.1, date: 2018-07-27, pandas: pandas, extended: true,
         wheel: cpu/torch-0.4.1-cp36-cp36m-linux_x86_64.whl}

  torch-newest:
    conda: ["pytorch * cpu_generic*", numpy]
    pypi: [pandas, matplotlib, pytorch-lightning, sentencepiece]
    python: 3.13
    imports: [matplotlib.pyplot]
    floating: true
    extended: true

  autograd-{autograd}:
    conda: rust==1.48.0
    crates: "autograd=={autograd}"
    include:
      - {autograd: 1.0.2, date: 2020-11-20}
      - {autograd: 1.0.3, date: 2020-12-12}
