"""`Recognizer` and `foveal objects`, beside their peers and limits."""

import copy
import pickle
from collections import deque
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import objects_peers as peers
from harness import Command, Row, compare, foveal, two_cores
from PIL import Image
from sample_files import decode, decode_video, drain, grainy, start_and_decode

from foveal import Recognizer, load, read_objects
from foveal.demo.solids import bench, solids, turning
from foveal.features import Backbone
from foveal.features.resize import resize
from foveal.io.objects import read_views
from foveal.io.videos import write_video

N_CLASSES = 3, 10, 100
N_SETS, N_VIEWS, WIDTH, HEIGHT = 2, 20, 320, 240
PLAIN = "OpenCV, scikit-learn"


def clip(number: int, take: int, size: tuple[int, int], n_frames: int = N_VIEWS) -> Iterator[np.ndarray]:
    """A class is a shape in a colour of its own. The camera is still, so the background gets removed."""
    solid = list(solids().values())[number % 6]
    solid = solid._replace(colour=tuple(np.random.default_rng(number).integers(40, 240, 3)))
    rng = np.random.default_rng([number, take])
    scene = Image.fromarray(grainy(np.asarray(bench(rng)), rng))
    return (resize(frame, *size) for frame in turning(solid, scene, n_frames, rng))


def write_folders(scratch: Path) -> list[Path]:
    folders = [scratch / str(n) for n in N_CLASSES]
    for number in range(N_CLASSES[-1]):
        for take in range(N_SETS):
            photos = folders[-1] / f"part{number}" / str(take)
            photos.mkdir(parents=True)
            for view, frame in enumerate(clip(number, take, (WIDTH, HEIGHT))):
                Image.fromarray(frame).save(photos / f"{view:02d}.jpg", quality=90)
    for n, folder in zip(N_CLASSES[:-1], folders, strict=False):
        folder.mkdir()
        for number in range(n):
            (folder / f"part{number}").symlink_to(folders[-1] / f"part{number}")
    return folders


def train(folder: Path) -> Recognizer:
    return Recognizer().fit(*read_objects(folder))


def size_of(n: int) -> str:
    return f"{n} classes, {n * N_SETS * N_VIEWS:,} × {WIDTH}×{HEIGHT}"


def folder_rows(folders: list[Path]) -> Iterator[Row]:
    for n, folder in zip(N_CLASSES, folders, strict=True):
        yield compare(
            "Read and train",
            "class",
            size_of(n),
            partial(train, folder),
            peer=(PLAIN, partial(peers.train, folder)),
        )
        recognizer, peer, (sets, _) = train(folder), peers.train(folder), read_objects(folder)
        recognizer.save(folder.with_suffix(".foveal"))
        folder.with_suffix(".pickle").write_bytes(pickle.dumps(peer))
        plain = PLAIN, lambda peer=peer, sets=sets: [peers.identify(peer, views.source) for views in sets]
        job = partial(lambda recognizer, sets: drain(recognizer.identify_each(sets)), recognizer, sets)
        limit = "Pillow's decode", partial(decode, [path for views in sets for path in views.images])
        yield compare("Identify folders", "class", size_of(n), job, peer=plain, limit=limit)
    yield two_cores("Identify folders", size_of(n), job)
    yield two_cores("Read and train", size_of(n), partial(train, folder))
    afresh = "training afresh", partial(train, folder)
    row = compare(
        "Enroll a class",
        "class",
        size_of(n),
        lambda: copy.copy(recognizer).enroll(sets[0], "new", sets[1]),
        peer=afresh,
    )
    yield row._replace(ahead=5)
    yield compare(
        "Forget a class",
        "class",
        size_of(n),
        lambda: copy.copy(recognizer).forget("part7"),
        peer=(PLAIN, partial(peers.train, folder)),
    )
    sets, labels = read_objects(folders[1])

    def plain_folds() -> None:
        vectors = [peers.embed(peers.read(views.source)) for views in sets]
        for fold in (0, 1):
            halves = [half for views in vectors[fold::2] for half in np.split(views, 2)]
            model = peers.fit(halves, np.repeat(labels[fold::2], 2).tolist())
            drain(
                peers.predict(model, views[:length])
                for views in vectors[1 - fold :: 2]
                for length in (1, 2, 3, 5, 10, 20)
            )

    yield compare(
        "Cross-validate",
        "class",
        size_of(N_CLASSES[1]),
        partial(Recognizer().evaluate, sets, labels),
        peer=(PLAIN, plain_folds),
    )


def query_rows(name: str, recognizer: Recognizer, peer: tuple, frames: list[np.ndarray]) -> Iterator[Row]:
    size, ten = f"10 × 256×256, {name}", frames[:10]
    identify = partial(recognizer.identify, ten)
    row = compare(
        "Identify one set",
        "class",
        size,
        identify,
        peer=(PLAIN, lambda: peers.predict(peer, peers.embed(ten))),
    )
    yield row
    row = compare(
        "Identify one by one",
        "class",
        f"64 × {size}",
        lambda: [identify() for _ in range(64)],
        limit=("one batch", lambda: drain(recognizer.identify_each([ten] * 64))),
    )
    yield row
    if find_spec("torch"):
        import torch  # noqa: F401  (The harness limits the threads of the libraries that are loaded.)

        dino = "DINOv2-small", partial(Backbone().transform, ten)
        yield compare("Identify one set", "class", size, identify, peer=dino)._replace(ahead=30)

    def plain_stream() -> None:
        window: deque[np.ndarray] = deque(maxlen=10)
        for number in range(len(frames)):
            window.append(peers.embed(frames[max(number - 9, 0) : number + 1], last=1)[0])
            peers.predict(peer, np.array(window))

    stream = lambda: drain(map(recognizer.stream().update, frames))  # noqa: E731
    yield compare("Stream", "class", f"{len(frames)} × 256×256, {name}", stream, peer=(PLAIN, plain_stream))
    boxes = SimpleNamespace(
        xyxy=np.array([[20 + 9 * i, 30, 150 + 9 * i, 200] for i in range(8)]), tracker_id=np.arange(8)
    )

    def tracks() -> None:
        named = recognizer.tracks()
        drain(named.update(frame, boxes) for frame in frames)

    def plain_tracks() -> None:
        windows: list[deque[np.ndarray]] = [deque(maxlen=10) for _ in boxes.xyxy]
        for number in range(len(frames)):
            for window, (x0, y0, x1, y1) in zip(windows, boxes.xyxy, strict=True):
                crops = [frame[y0:y1, x0:x1] for frame in frames[max(number - 9, 0) : number + 1]]
                window.append(peers.embed(crops, last=1)[0])
                peers.predict(peer, np.array(window))

    yield compare(
        "Name 8 tracks", "class", f"{len(frames)} frames, {name}", tracks, peer=(PLAIN, plain_tracks)
    )


def large_file_rows(recognizer: Recognizer, peer: tuple, scratch: Path) -> Iterator[Row]:
    rng, photo, video = np.random.default_rng(0), scratch / "photo.jpg", scratch / "turn.mp4"
    Image.fromarray(grainy(next(clip(0, 5, (4000, 3000))), rng)).save(photo, quality=90)
    limit = "Pillow's reduced decode", partial(decode, [photo], reduced=True)
    yield compare(
        "Identify a JPEG", "class", "12 megapixels", partial(recognizer.identify, photo), limit=limit
    )
    write_video(video, clip(0, 5, (1920, 1080), 240))
    job, size = partial(recognizer.identify, video), "240 × 1080p"
    plain, limit = (
        (PLAIN, partial(peers.identify, peer, video)),
        ("PyAV's decode", partial(decode_video, video)),
    )
    yield compare("Identify a video", "class", size, job, peer=plain, limit=limit)
    yield two_cores("Identify a video", size, job)
    yield two_cores("Identify 4 videos", size, partial(recognizer.predict, [video] * 4))


def many_class_rows() -> Iterator[Row]:
    """Noisy random subspaces, as precomputed vectors."""
    rng = np.random.default_rng(0)
    bases = rng.standard_normal((1000, 10, 384), np.float32)

    def draw(n_views: int) -> np.ndarray:
        signal = rng.standard_normal((1000, n_views, 10), np.float32) @ bases
        return signal + 3 * rng.standard_normal(signal.shape, np.float32)

    sets, queries, recognizer = draw(100), draw(10)[:200], Recognizer("precomputed")

    def tenths() -> None:
        drain(Recognizer("precomputed").fit(part, range(100)) for part in np.split(sets, 10))

    size = "1,000 classes of 100 vectors"
    yield compare(
        "Train", "class", size, partial(recognizer.fit, sets, range(1000)), limit=("ten tenths", tenths)
    )
    dictionary = recognizer.classifier_[-1].bases_.vectors
    rows = rng.standard_normal((queries.size // 384, dictionary.shape[1]), np.float32)
    product = "the matrix product", lambda: drain(part @ dictionary.T for part in np.split(rows, 8))
    yield compare(
        "Predict 200 sets", "class", size, partial(recognizer.predict, queries), limit=product
    )._replace(near=2)


def command_rows(folders: list[Path], video: Path) -> Iterator[Row]:
    out, saved = video.with_name("out"), video.with_name("out.foveal")

    def row(size: str, arguments: list, plain: list, limit: tuple | None = None) -> Row:
        peer = "a plain script", Command(peers.__file__, *plain)
        return compare(
            f"objects {arguments[0]}", "command", size, foveal("objects", *arguments), peer=peer, limit=limit
        )

    yield compare("--help", "command", "", foveal("--help"))._replace(limit=("0.3 s", 0.3), near=1)
    model, pickled = folders[1].with_suffix(".foveal"), folders[1].with_suffix(".pickle")
    one, start = folders[1] / "part0" / "0", ("importing scikit-learn", Command("-c", "import sklearn"))
    yield row(f"{N_VIEWS} × {WIDTH}×{HEIGHT}", ["identify", model, one], ["identify", pickled, one], start)
    yield row(
        "240 × 1080p", ["identify", model, video], ["identify", pickled, video], start_and_decode(video)
    )
    for n, folder in zip(N_CLASSES, folders, strict=True):
        yield row(
            size_of(n), ["train", folder, "-o", saved], ["train", folder, out], start_and_decode(folder)
        )
    sets = sorted(folder.glob("*/*"))
    yield row(size_of(n), ["identify", saved, *sets], ["identify", out, *sets], start_and_decode(folder))
    yield row(size_of(n), ["enroll", saved, "new", one], ["train", folder, out])


def rows(data: Path | None, scratch: Path) -> Iterator[Row]:
    folders = write_folders(scratch)
    yield from folder_rows(folders)
    recognizer, peer = load(folders[1].with_suffix(".foveal")), peers.train(folders[1])
    yield from query_rows("still camera", recognizer, peer, list(clip(0, 5, (256, 256), 40)))
    if data:
        sets, labels = read_objects(data / "eth80")
        frames = [picture.pixels for picture in read_views(sets[1])]
        yield from query_rows("ETH-80", Recognizer().fit(sets[::2], labels[::2]), peer, frames)
    yield from large_file_rows(recognizer, peer, scratch)
    yield from many_class_rows()
    yield from command_rows(folders, scratch / "turn.mp4")
