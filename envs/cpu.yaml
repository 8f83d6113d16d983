# The dependencies in pyproject.toml. jaxalign itself runs from the checkout.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - absl-py
      - deflate>=0.8,<0.10
      - isal>=1.7,<2
      - jax>=0.10,<0.13
      - numba>=0.62
      - numpy>=2
      - platformdirs
      - pysam>=0.22
      - rich
      - xopen>=2
      - xxhash
variables:
  PYTHONNOUSERSITE: "1"
