"""The Gabor bank, the paper's estimators, `ScenePrior` and `foveal scenes`, beside their peers and limits."""

import json
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scenes_peers as peers
from harness import Command, Row, compare, foveal, two_cores
from PIL import Image
from resnet_probe import Probe
from sample_files import decode, decode_video, drain, grainy, start_and_decode
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC, SVR

from foveal import ScenePrior, read_scenes
from foveal.context import MixtureLocator, MixturePresence, SupportVectorLocator, SupportVectorPresence
from foveal.demo.landscapes import PLACES, landscape
from foveal.features import Gist
from foveal.gating.tiles import tile_settings, tiles_of
from foveal.io.images import read_image
from foveal.io.videos import write_video
from foveal.numerics.resize import resize
from foveal.scenes.sample import fractions_of

SIZES = 40, 400, 4000
WIDTH, HEIGHT = 400, 300
N_FRAMES = 240


def write_folders(scratch: Path) -> list[Path]:
    """A COCO folder of each size, whose images are windows on a few hundred wide drawings."""
    rng, entries, boxes = np.random.default_rng(0), [], []
    folders, scale = [scratch / str(n) for n in SIZES], HEIGHT / 200
    for folder in folders:
        folder.mkdir()
    drawings = [landscape(rng, [(PLACES[k % 4], 600)]) for k in range(200)]
    pictures = [grainy(np.asarray(image.resize((900, HEIGHT))), rng) for image, _ in drawings]
    for number in range(SIZES[-1]):
        left, name = (37 * number + 19 * (number // 200)) % (900 - WIDTH), f"{number}.jpg"
        Image.fromarray(pictures[number % 200][:, left : left + WIDTH]).save(folders[-1] / name, quality=88)
        entries.append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for label, _, box in drawings[number % 200].things:
            x, y, right, bottom = np.clip(
                np.multiply(box, scale) - (left, 0, left, 0), 0, (WIDTH, HEIGHT) * 2
            )
            if label == "car" and right > x + 1:
                owner = {"id": len(boxes), "image_id": number, "category_id": 1}
                boxes.append({**owner, "bbox": [x, y, right - x, bottom - y]})
    for n, folder in zip(SIZES, folders, strict=True):
        own = [box for box in boxes if box["image_id"] < n]
        document = {"images": entries[:n], "annotations": own, "categories": [{"id": 1, "name": "car"}]}
        (folder / "annotations.json").write_text(json.dumps(document))
        for entry in entries[:n] if n < SIZES[-1] else ():
            (folder / entry["file_name"]).hardlink_to(folders[-1] / entry["file_name"])
    return folders


def write_large(scratch: Path) -> tuple[Path, list[Path]]:
    """A 12-megapixel photo and two 1080p videos: a pan, which is very quick to decode, and a zoom."""
    rng, photo = np.random.default_rng(0), scratch / "photo.jpg"
    pan, zoom = scratch / "pan.mp4", scratch / "zoom.mp4"
    drawing = landscape(rng, [("town", 300), ("meadow", 300)]).image
    Image.fromarray(grainy(np.asarray(drawing.resize((4000, 3000))), rng)).save(photo, quality=90)
    panorama = grainy(np.asarray(drawing.resize((1920 + 5 * N_FRAMES, 1080))), rng)
    write_video(pan, (panorama[:, 5 * k : 5 * k + 1920] for k in range(N_FRAMES)))
    windows = (panorama[k : 1080 - k, 2 * k : 1920 - 2 * k] for k in range(N_FRAMES))
    write_video(zoom, (resize(window, 1920, 1080) for window in windows))
    return photo, [pan, zoom]


def video_size(path: Path) -> str:
    return f"{N_FRAMES} × 1080p, {8e-6 * path.stat().st_size * 25 / N_FRAMES:.1f} Mbit/s"


def bank_rows() -> Iterator[Row]:
    pixels = np.random.default_rng(0).integers(256, size=(320, 128, 128), dtype=np.uint8)
    greys, gist = pixels / np.float32(255), Gist.paper()
    for bank in peers.opencv_bank, peers.fft_bank:
        np.testing.assert_allclose(gist.transform(pixels[:1])[0], bank(greys[0]).ravel(), atol=1e-5)
    for n, name, bank in (
        *((n, "OpenCV, separable", peers.opencv_bank) for n in (1, 32, 320)),
        (32, "SciPy FFT", peers.fft_bank),
        (1, "scikit-image", peers.skimage_bank),
    ):
        peer = name, lambda n=n, bank=bank: drain(map(bank, greys[:n]))
        yield compare(
            "The paper's bank", "estimator", f"{n} × 128×128", partial(gist.transform, pixels[:n]), peer=peer
        )


def estimator_rows(n: int) -> Iterator[Row]:
    """Foveal trains with scikit-learn, which is therefore the limit, and predicts from plain arrays."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 20)) / np.sqrt(20)
    present = X[:, 0] + X[:, 1] * X[:, 2] + 0.1 * rng.standard_normal(n) > 0
    centers = (X[:, :2] + 0.1 * rng.standard_normal((n, 2))) / 0.245
    kernel = {"kernel": "poly", "gamma": 1, "coef0": 1}
    mixture = partial(GaussianMixture, 4, random_state=0)
    pixels = np.mgrid[:128, :128].reshape(2, -1).T

    def densities(joint: GaussianMixture, queries: np.ndarray) -> None:
        for v in queries:
            total = 0
            for weight, mean, C in zip(joint.weights_, joint.means_, joint.covariances_, strict=True):
                slope = np.linalg.solve(C[:20, :20], C[:20, 20:])
                place = multivariate_normal(
                    mean[20:] + (v - mean[:20]) @ slope, C[20:, 20:] - C[20:, :20] @ slope
                )
                total += weight * multivariate_normal.pdf(v, mean[:20], C[:20, :20]) * place.pdf(pixels)

    def both(
        task: str, model: object, y: np.ndarray, method: str, fit: Callable, use: Callable, m: int = n
    ) -> Iterator[Row]:
        size = f"{n:,} scenes"
        yield compare(
            f"{task}: fit", "estimator", size, partial(model.fit, X, y), limit=("scikit-learn's fit", fit)
        )
        parts, job = fit(), partial(getattr(model, method), X[:m])
        peer = "scikit-learn, SciPy", lambda: [use(part, X[:m]) for part in parts]
        yield compare(f"{task}: {method}", "estimator", f"{size}, {m:,} queries", job, peer=peer)

    yield from both(
        "Mixture presence",
        MixturePresence(),
        present,
        "predict_proba",
        lambda: [mixture().fit(X[side]) for side in (present, ~present)],
        GaussianMixture.score_samples,
    )
    yield from both(
        "SVM presence",
        SupportVectorPresence(),
        present,
        "predict_proba",
        lambda: [SVC(degree=3, **kernel).fit(X, present)],
        SVC.decision_function,
    )
    yield from both(
        "Mixture location",
        MixtureLocator(),
        64 + 16 * centers,
        "density",
        lambda: [mixture().fit(np.hstack([X, 64 + 16 * centers]))],
        densities,
        n // 40,
    )
    yield from both(
        "SVR location",
        SupportVectorLocator(),
        centers,
        "predict",
        lambda: [SVR(degree=2, C=0.3, **kernel).fit(X, target) for target in centers.T],
        SVR.predict,
    )


def prior_rows(folders: list[Path], photo: Path, videos: list[Path]) -> Iterator[Row]:
    plain, usual = "OpenCV, scikit-learn", folders[1]
    prior, peer = ScenePrior(features="gabor").fit(scenes := read_scenes(usual)), peers.train(usual)
    prior.save(usual.with_suffix(".foveal"))
    usual.with_suffix(".pickle").write_bytes(pickle.dumps(peer))
    for n, folder in zip(SIZES, folders, strict=True):
        size = f"{n:,} × {WIDTH}×{HEIGHT}"
        job = partial(lambda folder: ScenePrior(features="gabor").fit(read_scenes(folder)), folder)
        yield compare("Read and train", "class", size, job, peer=(plain, partial(peers.train, folder)))
        yield compare(
            "Scan a folder",
            "class",
            size,
            lambda folder=folder: drain(prior.scan(folder)),
            peer=(plain, lambda folder=folder: peers.predict(peer, peers.read(folder))),
            limit=("Pillow's decode", partial(decode, list(folder.glob("*.jpg")))),
        )
    size, files = f"{SIZES[1]} × {WIDTH}×{HEIGHT}", [scene.image for scene in scenes]
    yield compare(
        "Audit",
        "class",
        size,
        partial(prior.audit, scenes),
        limit=("training", partial(ScenePrior(features="gabor").fit, scenes)),
    )
    unseen = read_scenes(folders[2])[-SIZES[1] :]
    scan = "a scan", lambda: drain(prior.scan(scene.image for scene in unseen))
    yield compare("Evaluate", "class", size, partial(prior.evaluate, unseen), limit=scan)
    arrays = [np.asarray(Image.open(path).resize((256, 256))) for path in files[:256]]
    batch = "one batch", lambda: drain(prior.scan(arrays))
    yield compare(
        "Estimate, one by one",
        "class",
        "256 × 256×256",
        lambda: drain(map(prior.estimate, arrays)),
        limit=batch,
    )
    whole = "Pillow's decode", partial(decode, [photo])
    yield compare("Estimate a JPEG", "class", "12 megapixels", partial(prior.estimate, photo), limit=whole)
    for task, gate, video in (
        *(("Gate frames", prior.gate(), video) for video in videos),
        ("Gate tiles", prior.gate(tile=320, overlap=0.2), videos[-1]),
    ):
        limit = "PyAV's decode", partial(decode_video, video)
        yield compare(
            task,
            "class",
            video_size(video),
            lambda gate=gate, video=video: drain(gate.scan(video)),
            limit=limit,
        )
    for task, what, source in (
        ("Scan a folder", size, usual),
        ("Scan a video", video_size(videos[-1]), videos[-1]),
    ):
        yield two_cores(task, what, lambda source=source: drain(prior.scan(source)))


def command_rows(folders: list[Path], video: Path) -> Iterator[Row]:
    script, usual, plain = peers.__file__, folders[1], "a plain script"
    model, pickled, out = usual.with_suffix(".foveal"), usual.with_suffix(".pickle"), video.with_name("out")
    for n, folder in zip(SIZES, folders, strict=True):
        size, limit = f"{n:,} × {WIDTH}×{HEIGHT}", start_and_decode(folder)
        if n < SIZES[-1]:  # The largest takes what it takes through the class.
            job = foveal("scenes", "train", folder, "--features", "gabor", "-o", out.with_suffix(".foveal"))
            yield compare(
                "scenes train",
                "command",
                size,
                job,
                peer=(plain, Command(script, "train", folder, out)),
                limit=limit,
            )
        job, peer = (
            foveal("scenes", "predict", model, folder, "--json"),
            Command(script, "predict", pickled, folder),
        )
        yield compare("scenes predict", "command", size, job, peer=(plain, peer), limit=limit)
    job, peer = foveal("scenes", "gate", model, video, "--json"), Command(script, "predict", pickled, video)
    yield compare(
        "scenes gate", "command", video_size(video), job, peer=(plain, peer), limit=start_and_decode(video)
    )


def map_rows(data: Path, scratch: Path) -> Iterator[Row]:
    """The default features. Each map's name has the tiles that it skips at new sites, at 95% in hindsight."""
    for name, tile, last in ("aircraft", 256, "site16"), ("smoke", 160, "cam10"):
        scenes = read_scenes(data / name)
        known = np.array([scene.image.parent.name <= last for scene in scenes])
        prior, train, test = ScenePrior().fit(scenes[known]), scenes[known], scenes[~known]
        tiles = tiles_of(test[0].size, tile_settings(tile, 0.2))

        def ours(image: Path | np.ndarray, prior: ScenePrior = prior, name: str = name) -> np.ndarray:
            return prior.estimate(image)[name].map

        probe = Probe(ours(test[0].image).shape)
        probe.fit([scene.image for scene in train], [fractions_of(scene, name) for scene in train])
        skipped = []
        for mapper in ours, probe:
            scores = [tiles.scores(mapper(scene.image)) for scene in test]
            best = [
                tiles.best(own, fractions_of(scene, name)) for own, scene in zip(scores, test, strict=True)
            ]
            skipped.append(np.mean(np.array(scores) < np.quantile(np.concatenate(best), 0.05)))
        for kind, image in ("a JPEG", test[0].image), ("an array", read_image(test[0].image).pixels):
            size, peer = "{}, {}×{}".format(name, *test[0].size), f"ResNet-18, skips {skipped[1]:.0%}"
            task = f"Map {kind}, skips {skipped[0]:.0%}"
            yield compare(
                task, "class", size, partial(ours, image), peer=(peer, partial(probe, image))
            )._replace(ahead=3)
    for name, *options in ["aircraft"], ["smoke"], ["defects"], ["siftflow", "--class", "car"]:
        job = foveal("scenes", "train", data / name, *options, "-o", scratch / "trained.foveal")
        yield compare("scenes train", "command", name, job, threads=2)._replace(
            limit=("a minute", 60), near=1
        )


def rows(data: Path | None, scratch: Path) -> Iterator[Row]:
    if data:
        yield from map_rows(data, scratch)
    yield from bank_rows()
    for n in SIZES:
        yield from estimator_rows(n)
    folders, (photo, videos) = write_folders(scratch), write_large(scratch)
    yield from prior_rows(folders, photo, videos)
    yield from command_rows(folders, videos[-1])
