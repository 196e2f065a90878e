# NVIDIA's assembler and the driver's header, for tests. The product needs neither.
name: graphwright-cuda
channels:
  - conda-forge
dependencies:
  - cuda-nvcc-tools=12.9.86
  - cuda-cudart-dev_linux-64=12.9.79
