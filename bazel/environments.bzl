"""Repositories that expose the conda environments to Bazel."""

def _output_of(ctx, command, **kwargs):
    result = ctx.execute(command, **kwargs)
    if result.return_code:
        fail("{} failed:\n{}".format(command[0], result.stderr))
    return result.stdout.strip()

def _build_environment(ctx):
    prefix = ctx.os.environ.get("GRAPHWRIGHT_ENVIRONMENT")
    if not prefix:
        fail("Run tools/bazel, which installs the compiler and the libraries.")
    for name in ["clang-tidy", "flatc", "protoc"]:
        ctx.symlink("{}/bin/{}".format(prefix, name), "bin/" + name)

    protobuf_libraries = _output_of(
        ctx,
        [prefix + "/bin/pkg-config", "--libs-only-l", "protobuf"],
        environment = {"PKG_CONFIG_PATH": prefix + "/lib/pkgconfig"},
    ).split(" ")
    llvm_config = [prefix + "/bin/llvm-config", "--link-static", "--libs"]
    ctx.template("BUILD.bazel", Label("//bazel:deps.BUILD"), {
        "%{prefix}": prefix,
        '["%{abseil}"]': repr([flag for flag in protobuf_libraries if flag.startswith("-labsl")]),
        '["%{llvm}"]': repr(_output_of(ctx, llvm_config + ["orcjit", "native", "nvptx", "passes"]).split(" ")),
        '["%{llvm_aarch64}"]': repr(_output_of(ctx, llvm_config + ["aarch64"]).split(" ")),
    })

build_environment = repository_rule(
    implementation = _build_environment,
    environ = ["GRAPHWRIGHT_ENVIRONMENT"],
    doc = "The libraries of environment.yml, which tools/bazel has installed.",
)

def _python_environment(ctx):
    prefix = ctx.os.environ["GRAPHWRIGHT_ENVIRONMENT"]
    python = ctx.os.environ.get("GRAPHWRIGHT_PYTHON") or prefix + "/bin/python"

    def evaluate(python, expression):
        return _output_of(ctx, [python, "-I", "-c", "import sys, sysconfig; print({})".format(expression)])

    headers = ctx.path(evaluate(python, "sysconfig.get_path('include')"))
    has_stable_abi = evaluate(python, "sys.version_info >= (3, 12)") == "True"
    if has_stable_abi:  # Any version's headers will do, and ours are sure to be installed.
        headers = ctx.path(evaluate(prefix + "/bin/python", "sysconfig.get_path('include')"))
    if not headers.get_child("Python.h").exists:
        fail("{} has no Python.h; install the development package of {}.".format(headers, python))
    ctx.symlink(headers, "cpython")
    ctx.symlink(evaluate(prefix + "/bin/python", "sysconfig.get_path('purelib')") + "/nanobind", "nanobind")
    ctx.template("BUILD.bazel", Label("//bazel:python.BUILD"), {
        '["%{defines}"]': repr(["Py_LIMITED_API=0x030C0000"] if has_stable_abi else []),
    })

python_environment = repository_rule(
    implementation = _python_environment,
    environ = ["GRAPHWRIGHT_ENVIRONMENT", "GRAPHWRIGHT_PYTHON"],
    doc = "nanobind, for the Python that $GRAPHWRIGHT_PYTHON names, or else for 3.12 and later.",
)

def _install(ctx, spec, title):
    """The prefix of the environment that `spec` describes."""
    ctx.read(spec)  # Makes an edit of the file run the rule again.
    ctx.report_progress("Installing " + title)
    return _output_of(
        ctx,
        [ctx.path(Label("//tools:ensure_environment")), ctx.path(spec)],
        environment = {"PATH": ctx.os.environ["GRAPHWRIGHT_USER_PATH"]},
        timeout = 3600,
    )

def _tensorflow_environment(ctx):
    prefix = _install(ctx, Label("//tests/tensorflow:environment.yml"), "TensorFlow")
    ctx.file("python", '#!/bin/sh\nexec "{}/bin/python" "$@"\n'.format(prefix), executable = True)
    ctx.file("BUILD.bazel", 'exports_files(["python"])\n')

tensorflow_environment = repository_rule(
    implementation = _tensorflow_environment,
    local = True,
    doc = "A Python with TensorFlow, installed when a target first needs it.",
)

def _cuda_environment(ctx):
    prefix = _install(ctx, Label("//backend/cuda/tests:environment.yml"), "ptxas")
    ctx.symlink(prefix + "/bin/ptxas", "ptxas")
    ctx.symlink(prefix + "/targets/x86_64-linux/include/cuda.h", "include/cuda.h")
    ctx.file("BUILD.bazel", """exports_files(["ptxas"])
cc_library(name = "header", hdrs = ["include/cuda.h"], includes = ["include"], visibility = ["//visibility:public"])
""")

cuda_environment = repository_rule(
    implementation = _cuda_environment,
    local = True,
    doc = "NVIDIA's assembler and the driver's header, installed when a test first needs them.",
)
