"""Writing files again without touching those that have not changed."""

import filecmp
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for drafts, and then move those that differ into `folder`.

    Experiments share their dumps and statistics, so another job may be reading `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".drafts", dir=folder) as drafts:
        yield Path(drafts)
        for draft in list(Path(drafts).iterdir()):
            final = folder / draft.name
            if not (final.exists() and filecmp.cmp(draft, final, shallow=False)):
                draft.replace(final)
