"""Optional dependencies, with a message that says how to add them."""

from importlib.util import find_spec

_EXTRAS = {"torch": "torch", "lightgbm": "boosting", "distributed": "dask"}


class MissingExtra(ImportError):
    """Raised when a feature needs an optional package that is not installed."""


def require(feature: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        extras = ",".join(_EXTRAS[package] for package in missing)
        raise MissingExtra(
            f"{feature} needs {' and '.join(missing)}. Install ordinate[{extras}]: "
            f'in its source folder, run pip install ".[{extras}]".'
        )
