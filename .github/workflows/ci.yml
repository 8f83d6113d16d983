name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # one test has pip clone this checkout
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the programs that some tests compare with
        run: sudo apt-get update -qq && sudo apt-get install -qq bowtie2 samtools
      - name: Run every check
        run: .ci/run
