"""Saving and loading: the zip archive around a model's records, and its limits."""

# Some names in annotations are imported only for type checkers.
from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ordinate._utils.files import replacing
from ordinate._version import __version__
from ordinate.errors import ModelFileError
from ordinate.io.saving.codec import decode, encode
from ordinate.io.saving.records import map_records
from ordinate.io.saving.schema import NotAModel, build, require_saveable
from ordinate.io.saving.trial import try_out
from ordinate.io.saving.upgrades import FORMAT_VERSION, UPGRADES

if TYPE_CHECKING:
    from ordinate.calibration import Calibrator, ConformalIntervals, KappaCuts
    from ordinate.models.base import Model

type Saveable = "Model | Calibrator | ConformalIntervals | KappaCuts"
MAX_BYTES, MAX_JSON_BYTES = 2**31, 2**28
_MOST_VALUES_PER_BYTE = 20
_MANIFEST = "ordinate.json"


def save(model: Saveable, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, atomically, without its training rows.

    Parameters
    ----------
    model : Model, Calibrator, ConformalIntervals or KappaCuts
        A Pipeline, or a `FrankHall` over your own classifier, is refused.
    path : str or path
        Any file there is replaced.

    Examples
    --------
    >>> import ordinate, pathlib, tempfile
    >>> model = ordinate.fit("party ~ ideology", ordinate.datasets.load_election_survey())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, path := pathlib.Path(folder, "party.ord"))
    ...     load(path).predict({"ideology": 1})
    array(['strong Democrat'], dtype=object)
    """
    require_saveable(model)
    parts: list[bytes] = []
    header = {"format": "ordinate", "version": FORMAT_VERSION, "written_by": __version__}
    encoded = encode(model, parts)
    manifest = header | {"checksum": _checksum(encoded, map(zlib.crc32, parts)), "model": encoded}
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()
    _require_within_limits(len(text), len(text) + sum(map(len, parts)))
    contents = {_MANIFEST: text} | {f"parts/{place}": part for place, part in enumerate(parts)}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(path: str | os.PathLike[str]) -> Saveable:
    """Read what `save` wrote, in this release or any earlier one.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model, Calibrator, ConformalIntervals or KappaCuts
        Of the class that was saved.

    Raises
    ------
    ModelFileError
        If the file is damaged, too large, or in a newer format.

    Examples
    --------
    >>> import ordinate, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(ordinate.KappaCuts().fit([0.1, 0.9], [1, 2]), path := pathlib.Path(folder, "cuts.ord"))
    ...     load(path).predict([0.8])
    array([2])
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except ModelFileError as error:
            raise ModelFileError(f"Cannot load {str(path)!r}. {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ArithmeticError) as error:
            reason = str(error)
        except (ValueError, TypeError, LookupError, AttributeError, SyntaxError, AssertionError) as error:
            reason = f"{type(error).__name__}: {error}"
    raise ModelFileError(
        f"{str(path)!r} is not an ordinate model, or is cut short or damaged ({reason}). Save or copy it again."
    )


def _read(archive: zipfile.ZipFile) -> Saveable:
    entries = archive.infolist()
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise zipfile.BadZipFile("unknown compression")
    _require_within_limits(archive.getinfo(_MANIFEST).file_size, sum(entry.file_size for entry in entries))
    unread = {entry.filename: entry for entry in entries}

    def read(name: str) -> bytes:
        # Each part once, and no more of it than was declared, so that the limit holds.
        with archive.open(entry := unread.pop(name)) as part:
            return part.read(entry.file_size + 1)

    # Parsed, a value takes far more memory than its text, so a small file may not hold a great many.
    text, packed = read(_MANIFEST), sum(entry.compress_size for entry in entries)
    if sum(map(text.count, (b",", b"[", b"{"))) > 100_000 + _MOST_VALUES_PER_BYTE * packed:
        raise ValueError("it unpacks to more values than any model has")
    manifest = json.loads(text)
    version = manifest["version"] if manifest["format"] == "ordinate" else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("unknown format")
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"It has format version {version}, from the newer ordinate {manifest['written_by']}; "
            f"this release reads up to {FORMAT_VERSION}. Upgrade ordinate."
        )
    sums = [
        archive.getinfo(f"parts/{place}").CRC
        for place in range(sum(name.startswith("parts/") and name != "parts/" for name in unread))
    ]
    if version > 1 and manifest["checksum"] != _checksum(manifest["model"], sums):
        raise ValueError("it was changed after it was saved")
    model = decode(manifest["model"], lambda place: read(f"parts/{place}"))
    for upgrade in UPGRADES[version - 1 :]:
        model = map_records(upgrade, model)
    try:
        require_saveable(model := map_records(build, model))
    except NotAModel:
        raise ValueError("it holds no model") from None
    try_out(model)
    return model


def _checksum(model: object, parts: Iterable[int]) -> int:
    """An edit can leave a model that works and is wrong. Zip's own sums do not survive one, as zipping renews them."""
    return zlib.crc32(json.dumps([model, list(parts)], sort_keys=True).encode())


def _require_within_limits(json_bytes: int, total: int) -> None:
    if total > MAX_BYTES or json_bytes > MAX_JSON_BYTES:
        raise ModelFileError(
            f"The model takes {total / 2**20:,.0f} MiB unpacked. The limit is {MAX_BYTES // 2**20:,} MiB, "
            f"of which {MAX_JSON_BYTES // 2**20} may be JSON. Fit a smaller one."
        )
