"""Frames from a camera or a network stream: always the newest, and on through a lost connection."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from foveal.io.files import UnreadableFile
from foveal.io.videos import Address, Camera, Frame, read_frames

_PAUSES = 0.25, 5  # seconds between attempts: the first, and the longest

_log = logging.getLogger("foveal")


def live_frames(source: Camera | Address, stop: threading.Event, patience: float = 60) -> Iterator[Frame]:
    """Frames that the caller is too slow for are dropped, and `index` counts them too. `time` is the clock's.

    It ends at `stop`, and raises if the source does not open, or stays away for `patience` seconds.
    """
    newest: queue.Queue[Frame] = queue.Queue(1)
    done, errors = threading.Event(), []

    def receive() -> None:
        try:
            for frame in _reconnecting(source, done, patience):
                with suppress(queue.Empty):
                    newest.get_nowait()
                newest.put(frame)
        except Exception as error:
            errors.append(error)

    reader = threading.Thread(target=receive, daemon=True)
    reader.start()
    try:
        while not stop.is_set() and (reader.is_alive() or not newest.empty()):
            with suppress(queue.Empty):
                yield newest.get(timeout=0.1)
        if errors:
            raise errors[0]
    finally:
        done.set()
        reader.join(2)


def _reconnecting(source: Camera | Address, done: threading.Event, patience: float) -> Iterator[Frame]:
    index, pause, start, last = 0, _PAUSES[0], 0.0, 0.0
    while not done.is_set():
        before, cause = index, "it has ended."
        try:
            for frame in read_frames(source):
                if done.is_set():
                    return
                last = time.monotonic()
                start = start if index else last
                yield Frame(index, last - start, frame.picture)
                index += 1
        except UnreadableFile as error:
            if not index:
                raise
            cause = error.cause
        if time.monotonic() - last >= patience:
            raise UnreadableFile(str(source), f"it has been away for {patience:g} s: {cause}")
        if index > before:
            _log.warning(f"Lost {source}. Connecting again.")
        pause = _PAUSES[0] if index > before else min(2 * pause, _PAUSES[1])
        done.wait(pause)
