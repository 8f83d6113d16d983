channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - multiqc>=1.35,<2
variables:
  PYTHONNOUSERSITE: "1"
