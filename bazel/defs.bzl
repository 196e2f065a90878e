"""The project's build macros."""

# A precompiled header forgets that the standard library silences the last of these.
_WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-dangling-reference"]

UNOPTIMIZED = ["-O0", "-U_FORTIFY_SOURCE"]

def _with_precompiled(header, copts):
    """The attributes for compiling with a header of //bazel. Clang, for the sanitizers, does without."""
    include = ["-include", "$(BINDIR)/bazel/{}.h".format(header)]
    return {
        "additional_compiler_inputs": select({"//bazel:sanitized": [], "//conditions:default": ["//bazel:" + header]}),
        "copts": copts + select({"//bazel:sanitized": [], "//conditions:default": include}),
    }

def gw_library(name, copts = [], **kwargs):
    native.cc_library(name = name, **(_with_precompiled("library_includes", _WARNINGS + copts) | kwargs))

def gw_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def gw_test_library(name, deps = [], **kwargs):
    """GoogleTest cases. They are not optimized, which halves their compile time."""
    native.cc_library(
        name = name,
        deps = deps + ["//support:testing", "@deps//:gtest"],
        testonly = True,
        alwayslink = True,
        **(_with_precompiled("test_includes", UNOPTIMIZED) | kwargs)
    )

def gw_test(name, srcs = [], deps = [], size = "small", **kwargs):
    # Only a library can take a precompiled header.
    gw_test_library(name = name + "_cases", srcs = srcs, deps = deps)
    native.cc_test(name = name, size = size, deps = [name + "_cases"], **kwargs)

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
