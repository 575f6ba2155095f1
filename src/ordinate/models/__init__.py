"""The fitted models that users hold. Each is a `Model`."""
