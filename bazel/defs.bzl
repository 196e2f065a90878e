"""The project's build macros."""

_WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]

def gw_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _WARNINGS + copts, **kwargs)

def gw_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def gw_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest binary. Its own files are not optimized, which halves their compile time."""
    native.cc_test(
        name = name,
        size = size,
        copts = ["-O0", "-U_FORTIFY_SOURCE"],
        deps = deps + ["//support:testing", "@deps//:gtest"],
        **kwargs
    )

def gw_embed(name, function, srcs):
    """A library that defines `std::span<const EmbeddedFile> FUNCTION()` over text files."""
    native.genrule(
        name = name + "_source",
        srcs = srcs,
        outs = [name + ".cc"],
        cmd = "$(location //bazel:embed.sh) {} $(SRCS) > $@".format(function),
        tools = ["//bazel:embed.sh"],
    )
    native.cc_library(name = name, srcs = [name + ".cc"], deps = ["//support"])

def gw_pytest(name, srcs, data = [], size = "medium", **kwargs):
    """Runs pytest with TensorFlow at hand. The command line is tools/graphwright in its runfiles."""
    native.sh_test(
        name = name,
        size = size,
        srcs = ["//bazel:pytest.sh"],
        args = ["$(rootpath @tensorflow//:python)"] + ["$(rootpath {})".format(src) for src in srcs],
        data = srcs + data + ["//:pyproject.toml", "//tools:graphwright", "@tensorflow//:python"],
        **kwargs
    )
