# The dependencies in pyproject.toml. jaxalign itself runs from the checkout.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - absl-py>=2
      - deflate>=0.8,<0.10
      - figwig>=0.3.2,<0.4
      - figwig>=0.3.2,<0.4
      - isal>=1.7,<1.10
      - jax>=0.10.2,<0.13
      - numba>=0.62,<0.69
      - numpy>=2
      - platformdirs>=3
      - pysam>=0.22
      - rich>=13
      - xopen>=2.1,<2.2
      - xxhash>=3.4.1
variables:
  PYTHONNOUSERSITE: "1"
