# From the top of the checkout: conda env create -f environment.yml
name: adaloc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --constraint requirements.lock
      - .[geo,cluster]
