# Stock TensorFlow, for tests, benchmarks and generators. The product never links it.
name: graphwright-tensorflow
channels:
  - conda-forge
dependencies:
  - python=3.12
  - tensorflow-cpu=2.19.1
  - keras=3.15.1
  - pytest=9.1.1
  - mypy=1.20.0
