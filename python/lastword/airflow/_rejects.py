"""Where a task's rejected and swept rows go, given that its worker's disk may vanish."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from uuid import uuid4

from .._errors import Error, UsageError

try:
    from airflow.sdk import ObjectStoragePath
except ImportError:  # Airflow 2
    from airflow.io.path import ObjectStoragePath


@contextmanager
def rejects_folder(place: str | None, task: str, log: logging.Logger) -> Iterator[str]:
    """A local folder for the program, whose files end up at `place`. `task` is the same for each try of a task."""
    if place is None:
        with TemporaryDirectory(prefix="lastword-") as folder:
            try:
                yield folder
            finally:
                for name in os.listdir(folder):
                    log.warning("%s is not kept, as `rejects` is None", name)
    elif "://" in place:
        with _uploaded(ObjectStoragePath(place), task, log) as folder:
            yield folder
    elif os.path.isabs(place):
        yield place
    else:
        raise UsageError("arguments", "`rejects` must be a URL, or the absolute path of a folder that lasts")


@contextmanager
def _uploaded(store: ObjectStoragePath, task: str, log: logging.Logger) -> Iterator[str]:
    """An `.unfinished` file is stored first. It proves that the store is writable, and shows a worker that died."""
    store.mkdir(parents=True, exist_ok=True)
    for earlier in store.glob(f"{task}-*.unfinished"):
        log.error("An earlier try has not uploaded its files, so rows that it swept cannot be put back: %s", earlier)
    marker = store / f"{task}-{uuid4().hex}.unfinished"
    marker.write_bytes(b"This task is running, or has ended without uploading its rejected and swept rows.\n")
    folder = mkdtemp(prefix="lastword-")
    try:
        yield folder
    finally:
        try:
            for file in Path(folder).iterdir():
                with file.open("rb") as source, (store / file.name).open("wb") as target:
                    shutil.copyfileobj(source, target)
                log.info("Kept %s", store / file.name)
            marker.unlink()
        except Exception as error:
            # This must not be retried: the next try would find nothing left to sweep, and succeed.
            raise Error("not-kept", f"cannot upload to {store}: {error}; save the worker's folder {folder}") from error
        shutil.rmtree(folder)
