workspace(name = "graphwright")

load("//bazel:environments.bzl", "build_environment", "tensorflow_environment")

build_environment(name = "deps")

tensorflow_environment(name = "tensorflow")
