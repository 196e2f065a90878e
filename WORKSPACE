workspace(name = "graphwright")

load("//bazel:environments.bzl", "build_environment", "cuda_environment", "python_environment", "tensorflow_environment")

build_environment(name = "deps")

python_environment(name = "python")

tensorflow_environment(name = "tensorflow")

cuda_environment(name = "cuda")
