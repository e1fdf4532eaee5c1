version: 6
environments:
  default:
    channels:
    - url: https://conda.example/conda-forge/
    packages:
      linux-64:
      - conda: https://conda.example/conda-forge/linux-64/libgcc-16.2.0-h1_0.conda
      - conda: https://conda.example/conda-forge/linux-64/numpy-1.22.4-py39hc58783e_0.tar.bz2
      - conda: https://conda.example/conda-forge/linux-64/python-3.9.23-hc30ae73_0_cpython.conda
      - pypi: https://files.example/ab/six-1.16.0.tar.gz
      - pypi: ./
      osx-arm64:
      - conda: https://conda.example/conda-forge/noarch/appnope-0.1.4-pyhd8ed1ab_1.conda
      - conda: https://conda.example/conda-forge/osx-arm64/numpy-1.26.4-py39h7aa2656_0.conda
packages:
- conda: https://conda.example/conda-forge/noarch/appnope-0.1.4-pyhd8ed1ab_1.conda
  depends:
  - python >=3.9
- conda: https://conda.example/conda-forge/linux-64/numpy-1.22.4-py39hc58783e_0.tar.bz2
  depends:
  - libblas >=3.8.0,<4.0a0
  constrains:
  - pandas 1.1.0
  - scipy ==1.15.0
- pypi: https://files.example/ab/six-1.16.0.tar.gz
  name: six
  version: 1.16.0
  requires_dist:
  - torch==1.8.0 ; extra == 'never'
- pypi: ./
  name: mine
  version: 0.1.0
