"""The project has no Java."""

JDK_BUILD_TEMPLATE = ""
