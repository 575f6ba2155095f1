"""Progress bars: on stderr, and only where that is a terminal or a notebook."""

import sys
from typing import Any


def progress(description: str, total: int | None, show: bool, unit: str = "step") -> Any:
    from tqdm.auto import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_hidden = not (show and is_watched)
    return tqdm(desc=description, total=total, unit=unit, disable=is_hidden, leave=False, delay=0.5)
