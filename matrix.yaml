# Every case in cases/ is planned in every environment. The format is in docs/yaml.md.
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

  # Saved with the case python-tee-exit.
  python-3.11.17: {python: 3.11.17, extended: true}
  python-3.12.0: {python: 3.12.0, extended: true}
  python-3.12.2: {python: 3.12.2, extended: true}
  python-3.12.3: {python: 3.12.3, extended: true}

  # Saved with the case h5py-empty-vlen.
  h5py-2.9.0:
    python: '3.7'
    date: 2018-12-20
    conda-date: latest
    pypi: [h5py==2.9.0]
    imports: [h5py, numpy]
    extended: true
  h5py-2.10.0:
    python: '3.7'
    date: 2018-12-20
    conda-date: latest
    pypi: [h5py==2.10.0]
    imports: [h5py, numpy]
    extended: true

  # Saved with the case torch-fmod-zero.
  torch-1.7.0:
    python: '3.8'
    date: 2020-07-28
    conda-date: latest
    pypi: [torch==1.7.0]
    imports: [torch]
    extended: true

  # Saved with the case numpy-intmin-remainder.
  numpy-1.23.2:
    python: '3.10'
    date: 2022-08-14
    conda-date: latest
    pypi: [numpy==1.23.2]
    imports: [numpy]
    extended: true
  numpy-1.23.3:
    python: '3.10'
    date: 2022-09-09
    conda-date: latest
    pypi: [numpy==1.23.3]
    imports: [numpy]
    extended: true

  # Saved with the case pandas-numpy-abi.
  pandas-3.0.3-numpy-2.3.5:
    python: '3.14'
    date: 2026-05-11
    conda-date: latest
    pypi: [pandas==3.0.3, numpy==2.3.5]
    imports: [pandas]
    extended: true
  pandas-3.0.4-numpy-2.3.5:
    python: '3.14'
    date: 2026-06-28
    conda-date: latest
    pypi: [pandas==3.0.4, numpy==2.3.5]
    imports: [pandas]
    extended: true
  pandas-3.0.5-numpy-2.3.5:
    python: '3.14'
    date: 2026-07-22
    conda-date: latest
    pypi: [pandas==3.0.5, numpy==2.3.5]
    imports: [pandas]
    extended: true

  # Saved with the case pandas-rolling-center.
  pandas-1.0.5:
    python: '3.8'
    date: 2020-07-28
    conda-date: latest
    pypi: [pandas==1.0.5]
    imports: [pandas]
    extended: true
  pandas-1.1.0:
    python: '3.8'
    date: 2020-07-28
    conda-date: latest
    pypi: [pandas==1.1.0]
    imports: [pandas]
    extended: true
  pandas-1.1.1:
    python: '3.8'
    date: 2020-08-20
    conda-date: latest
    pypi: [pandas==1.1.1]
    imports: [pandas]
    extended: true

  # Saved with the case pillow-overwrite-mmap.
  pillow-5.4.1:
    python: '3.6'
    date: 2019-01-06
    conda-date: latest
    pypi: [pillow==5.4.1]
    imports: [PIL]
    extended: true
  pillow-6.0.0:
    python: '3.6'
    date: 2019-04-02
    conda-date: latest
    pypi: [pillow==6.0.0]
    imports: [PIL]
    extended: true

  # Saved with the case scipy-assignment-hang.
  scipy-0.19.1:
    python: '3.6'
    date: 2017-06-23
    conda-date: latest
    pypi: [scipy==0.19.1]
    imports: [numpy, scipy.optimize]
    extended: true
  scipy-1.0.0:
    python: '3.6'
    date: 2017-06-23
    conda-date: latest
    pypi: [scipy==1.0.0]
    imports: [numpy, scipy.optimize]
    extended: true

  # Saved with the case sklearn-fork-deadlock.
  scikit-learn-0.22.2.post1:
    python: '3.8'
    date: 2020-05-12
    conda-date: latest
    pypi: [scikit-learn==0.22.2.post1]
    imports: [numpy, sklearn.cluster]
    extended: true
  scikit-learn-0.23.0:
    python: '3.8'
    date: 2020-05-12
    conda-date: latest
    pypi: [scikit-learn==0.23.0]
    imports: [numpy, sklearn.cluster]
    extended: true

  # Saved with the case pandas-freezegun-import.
  pandas-2.3.2:
    python: '3.13'
    date: 2026-01-21
    conda-date: latest
    pypi: [pandas==2.3.2, freezegun]
    imports: [freezegun]
    extended: true
  pandas-2.3.3:
    python: '3.13'
    date: 2026-01-21
    conda-date: latest
    pypi: [pandas==2.3.3, freezegun]
    imports: [freezegun]
    extended: true
  pandas-3.0.0:
    python: '3.13'
    date: 2026-01-21
    conda-date: latest
    pypi: [pandas==3.0.0, freezegun]
    imports: [freezegun]
    extended: true

  # Saved with the case pyarrow-exit-abort.
  pyarrow-11.0.0:
    python: '3.11'
    date: 2023-01-27
    conda-date: latest
    pypi: [pyarrow==11.0.0]
    imports: [pyarrow, pyarrow.parquet]
    extended: true
  pyarrow-12.0.0:
    python: '3.11'
    date: 2023-05-02
    conda-date: latest
    pypi: [pyarrow==12.0.0]
    imports: [pyarrow, pyarrow.parquet]
    extended: true

  # Saved with the case numpy-lexsort-strings.
  numpy-2.2.0:
    python: '3.12'
    date: 2024-12-08
    conda-date: latest
    pypi: [numpy==2.2.0]
    imports: [numpy]
    extended: true
  numpy-2.2.1:
    python: '3.12'
    date: 2024-12-21
    conda-date: latest
    pypi: [numpy==2.2.1]
    imports: [numpy]
    extended: true

  # Saved with the case scipy-median-mirror.
  scipy-1.14.1:
    python: '3.13'
    date: 2025-01-03
    conda-date: latest
    pypi: [scipy==1.14.1]
    imports: [numpy, scipy.ndimage]
    extended: true
  scipy-1.15.0:
    python: '3.13'
    date: 2025-01-03
    conda-date: latest
    pypi: [scipy==1.15.0]
    imports: [numpy, scipy.ndimage]
    extended: true
  scipy-1.15.2:
    python: '3.13'
    date: 2025-01-11
    conda-date: latest
    pypi: [scipy==1.15.2]
    imports: [numpy, scipy.ndimage]
    extended: true
  scipy-1.15.3:
    python: '3.13'
    date: 2025-01-11
    conda-date: latest
    pypi: [scipy==1.15.3]
    imports: [numpy, scipy.ndimage]
    extended: true

  # Saved with the case torch-hook-removes-itself.
  torch-1.9.1:
    python: '3.9'
    date: 2021-09-20
    conda-date: latest
    pypi: [torch==1.9.1]
    imports: [torch]
    extended: true
  torch-1.10.0:
    python: '3.9'
    date: 2021-10-21
    conda-date: latest
    pypi: [torch==1.10.0]
    imports: [torch]
    extended: true

  # Saved with the case matplotlib-tricontour-nan.
  matplotlib-3.1.0:
    python: '3.7'
    date: 2019-05-18
    conda-date: latest
    pypi: [matplotlib==3.1.0]
    imports: [numpy, matplotlib.figure]
    extended: true
  matplotlib-3.1.1:
    python: '3.7'
    date: 2019-05-18
    conda-date: latest
    pypi: [matplotlib==3.1.1]
    imports: [numpy, matplotlib.figure]
    extended: true

  # Saved with the case shapely-copy-empty-ring.
  shapely-1.8.5.post1:
    python: '3.10'
    date: 2022-10-13
    conda-date: latest
    pypi: [shapely==1.8.5.post1]
    imports: [shapely.geometry]
    extended: true
  shapely-2.0.0:
    python: '3.10'
    date: 2022-12-12
    conda-date: latest
    pypi: [shapely==2.0.0]
    imports: [shapely.geometry]
    extended: true

  # Saved with the case pillow-default-font.
  pillow-4.2.1:
    python: '3.6'
    date: 2017-07-06
    conda-date: latest
    pypi: [pillow==4.2.1]
    imports: [PIL]
    extended: true
  pillow-4.3.0:
    python: '3.6'
    date: 2017-10-02
    conda-date: latest
    pypi: [pillow==4.3.0]
    imports: [PIL]
    extended: true
  pillow-5.0.0:
    python: '3.6'
    date: 2018-01-01
    conda-date: latest
    pypi: [pillow==5.0.0]
    imports: [PIL]
    extended: true

  # Saved with the case pyarrow-parquet-batch-zero.
  pyarrow-20.0.0:
    python: '3.13'
    date: 2025-04-27
    conda-date: latest
    pypi: [pyarrow==20.0.0]
    imports: [pyarrow.parquet]
    extended: true
  pyarrow-21.0.0:
    python: '3.13'
    date: 2025-07-18
    conda-date: latest
    pypi: [pyarrow==21.0.0]
    imports: [pyarrow.parquet]
    extended: true

  # Saved with the case pyarrow-before-torch.
  pyarrow-0.14.0-torch-1.3.1:
    python: '3.7'
    date: 2019-07-04
    conda-date: latest
    pypi: [pyarrow==0.14.0, torch==1.3.1]
    imports: [pyarrow, torch]
    extended: true
  pyarrow-0.14.1-torch-1.3.1:
    python: '3.7'
    date: 2019-07-22
    conda-date: latest
    pypi: [pyarrow==0.14.1, torch==1.3.1]
    imports: [pyarrow, torch]
    extended: true
