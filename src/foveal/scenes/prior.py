"""The scene prior: from annotated images to the probability and the place of each class."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from foveal.context import JointModel, PaperModel
from foveal.errors import FovealError, OnError
from foveal.features import Gist
from foveal.io.files import PathLike
from foveal.io.images import ImageLike, Picture, read_image
from foveal.io.media import Origin, find_images, map_images
from foveal.io.model_file import save_model
from foveal.io.scenes import Scene
from foveal.numerics.estimator import require_count, require_fitted
from foveal.numerics.stages import stage
from foveal.numerics.threads import serial_blas
from foveal.numerics.workers import Progress
from foveal.scenes.audit import Audit, audit
from foveal.scenes.estimate import Estimates, as_estimates
from foveal.scenes.evaluation import Evaluation, evaluate
from foveal.scenes.gate import Gate
from foveal.scenes.labelling import Names
from foveal.scenes.learned import Learned, Study
from foveal.scenes.rescoring import rescore
from foveal.scenes.sample import Describer, Sample, as_scenes, describe_scenes
from foveal.scenes.tiles import tiling_of

MIN_IMAGES = 3  # of a class

_log = logging.getLogger("foveal")


@stage(
    "scene-prior",
    "learned_",
    "describer_",
    "classes_",
    "counts_",
    "n_groups_",
    "fingerprints_",
    "label_prints_",
)
class ScenePrior(BaseEstimator):
    """Tells from the whole image whether each class is present, and where.

    classes: the names to learn; by default, all that are in enough images.
    features: what describes the whole image; `Gist()` unless given.
    model: `JointModel()` unless given.
    n_folds: each part of the model is trained without one fold, which then calibrates it.
    n_jobs: threads; by default, all cores.
    """

    def __init__(
        self,
        classes: str | Sequence[str] | None = None,
        features: Any = None,
        model: Any = None,
        n_folds: int = 4,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.classes = classes
        self.features = features
        self.model = model
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Suzuyama, Hotta and Takahashi's settings."""
        return cls(**{"features": Gist.paper(), "model": PaperModel(), **overrides})

    def fit(
        self,
        scenes: Sequence[Scene],
        groups: Sequence[Any] | None = None,
        *,
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from `read_scenes` or `label_scenes`. `groups` names each image's video or camera.

        An unreadable image raises `UnreadableFile`; with `on_error`, that is called and the image left out.
        `progress` is called with the number of images read since its last call.
        """
        self._choose_classes(scenes, self.classes, quiet=True)  # Fail before the slow part.
        describer = self._describer()
        sample = describe_scenes(describer, scenes, groups, self.n_jobs, on_error, progress)
        study = self._study(sample, self._choose_classes(sample.scenes, self.classes))
        self.learned_ = self._learn(study)
        self.describer_, self.classes_ = describer, study.classes
        self.counts_ = study.targets.present.sum(axis=0).tolist()
        self.n_groups_ = int(study.groups.max() + 1)
        self.fingerprints_ = np.sort(sample.fingerprints)
        prints, counts = np.unique(sample.label_prints(), return_counts=True)
        self.label_prints_ = prints[counts == 1]
        return self

    def estimate(self, image: ImageLike, *, channel_order: str = "rgb") -> Estimates:
        """The estimate of each class in one image."""
        require_fitted(self, "learned_")
        picture = read_image(image, at_least=self.describer_.size, channel_order=channel_order)
        with serial_blas():
            return self._estimate([self.describer_.shrink(picture)])[0]

    def scan(
        self, inputs: Any, *, channel_order: str = "rgb", on_error: OnError | None = None
    ) -> Iterator[tuple[Origin, Estimates]]:
        """Stream the estimates of every image and frame of files, folders, videos or arrays, in order."""
        require_fitted(self, "learned_")
        size, shrink = self.describer_.size, self.describer_.shrink
        images = find_images(inputs, size)
        options = {"channel_order": channel_order, "on_error": on_error, "n_jobs": self.n_jobs}
        batches = map_images(self._estimate, images, at_least=size, shrink=shrink, **options)  # type: ignore[arg-type]
        return (pair for batch in batches for pair in zip(*batch, strict=True))

    def gate(
        self,
        classes: str | Sequence[str] | None = None,
        recall: float = 0.95,
        *,
        tile: int | tuple[int, int] | None = None,
        overlap: float | tuple[float, float] = 0,
        max_skip: int | None = None,
        channel_order: str = "rgb",
    ) -> Gate:
        """A gate that lets a share `recall` of each class through.

        Without `tile` it skips whole frames, and recall counts the images with the class. With `tile` and
        `overlap` (pixels, or a share of the tile) it skips tiles too, and recall counts objects.
        `max_skip` bounds the frames in a row on which any region is skipped.
        """
        require_fitted(self, "learned_")
        chosen = self.classes_ if classes is None else _known(classes, self.classes_, "This prior knows")
        return Gate(self, chosen, recall, tile, overlap, max_skip, channel_order)

    def rescore(
        self,
        image: ImageLike,
        detections: Any,
        *,
        names: Names | None = None,
        strength: float = 0.5,
        channel_order: str = "rgb",
    ) -> Any:
        """A copy of the detections, more confident in likely places and less in unlikely ones.

        Classes that the prior does not know, and unfamiliar images, are left as they are.
        """
        estimates = self.estimate(image, channel_order=channel_order)
        usual = {
            name: part.usual_log_heat
            for name, part in zip(self.classes_, self.learned_.evidence, strict=True)
        }
        return rescore(estimates, usual, detections, names, strength)

    def audit(
        self,
        scenes: Sequence[Scene],
        groups: Sequence[Any] | None = None,
        *,
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Audit:
        """Rank boxes in unlikely places, and images that probably lack a label.

        Each scene is judged by a model, with this prior's settings, that was trained on the others.
        """
        wanted = self._wanted(scenes)
        self._choose_classes(scenes, wanted, quiet=True)
        sample = describe_scenes(self._describer(), scenes, groups, self.n_jobs, on_error, progress)
        study = self._study(sample, self._choose_classes(sample.scenes, wanted))
        return audit(study, self._learn(study).model, self._seed(), self.n_jobs)

    def evaluate(
        self,
        scenes: Sequence[Scene],
        groups: Sequence[Any] | None = None,
        *,
        tile: int | tuple[int, int] | None = None,
        overlap: float | tuple[float, float] = 0,
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Measure a trained prior on new scenes. Untrained, or on its own scenes, it is cross-validated.

        Without `tile`, each image is cut into 4 × 4 tiles.
        """
        tiling_of(tile, overlap)  # Fail before the slow part.
        fitted = hasattr(self, "learned_")
        if not fitted:
            self._choose_classes(scenes, self.classes, quiet=True)
        describer = self.describer_ if fitted else self._describer()
        sample = describe_scenes(describer, as_scenes(scenes), groups, self.n_jobs, on_error, progress)
        rows = np.arange(len(sample.scenes))
        seen = self._seen(sample) if fitted else np.ones(len(rows), bool)
        if seen.mean() <= 0.5:
            if seen.any():
                _log.warning(f"Left out {seen.sum()} images that the prior was trained on.")
            return evaluate(sample, self.classes_, [(self.learned_, rows[~seen])], tile, overlap)
        if fitted:
            _log.warning(
                "The prior was trained on these images, so its settings are cross-validated on them."
            )
        classes = self._choose_classes(sample.scenes, self._wanted(sample.scenes))
        folds = _with_negatives_in_each(self._study(sample, classes))
        trials = (
            (self._learn(self._study(sample.take(rows[folds != fold]), classes)), rows[folds == fold])
            for fold in range(folds.max() + 1)
        )
        return evaluate(sample, classes, trials, tile, overlap)

    def save(self, path: PathLike) -> None:
        require_fitted(self, "learned_")
        save_model(path, self, "scenes")

    def describe(self) -> dict[str, str]:
        """A summary for people to read."""
        require_fitted(self, "learned_")
        counts = zip(self.classes_, self.counts_, strict=True)
        return {
            "classes": ", ".join(f"{name} ({count} images)" for name, count in counts),
            "trained on": f"{len(self.fingerprints_)} images, in {self.n_groups_} independent groups",
            "features": " ".join(repr(self.describer_.features).split()),
            "model": " ".join(repr(self.learned_.model).split()),
        }

    def _estimate(self, pictures: list[Picture]) -> list[Estimates]:
        prediction, trust = self.learned_.predict(self.describer_(pictures))
        weights = [part.size_weights for part in self.learned_.evidence]
        return as_estimates(prediction, trust, [picture.size for picture in pictures], self.classes_, weights)

    def _model(self) -> Any:
        if not isinstance(self.model, JointModel | PaperModel | None):
            raise FovealError(
                f"model must be a JointModel or a PaperModel from foveal.context, not {self.model!r}."
            )
        return self.model or JointModel()

    def _describer(self) -> Describer:
        return Describer.suited(Gist() if self.features is None else self.features, self._model().uses_cells)

    def _study(self, sample: Sample, classes: list[str]) -> Study:
        if len(sample.scenes) < 2:
            raise FovealError("There are too few separate images to hold any out. Give more, or more groups.")
        with serial_blas():
            return Study.prepare(sample, classes, self._model().n_components, self.n_folds)

    def _seen(self, sample: Sample) -> np.ndarray:
        """Which of the scenes the prior was trained on."""
        # Images that were saved again, or decoded by the caller, have other pixels but the same labels.
        prints = sample.label_prints()
        same_labels = len(prints) > 0 and np.isin(prints, self.label_prints_).mean() > 0.5
        return np.isin(sample.fingerprints, self.fingerprints_) | same_labels

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if self.random_state is not None:
            require_count("random_state", self.random_state, 0)
        return self.random_state

    def _wanted(self, scenes: Sequence[Scene]) -> Any:
        """The classes asked for or, once trained, those learned that these scenes have enough of."""
        if not hasattr(self, "classes_"):
            return self.classes
        counts = _image_counts(scenes)
        return [name for name in self.classes_ if counts[name] >= MIN_IMAGES] or self.classes_

    def _learn(self, study: Study) -> Learned:
        return Learned.fit(study, self._model(), self._seed(), self.n_jobs)

    @staticmethod
    def _choose_classes(scenes: Sequence[Scene], wanted: Any, quiet: bool = False) -> list[str]:
        counts = _image_counts(scenes)
        if not counts:
            raise FovealError(
                f"None of the {len(scenes)} images has a labelled object, so there is nothing to learn."
            )
        names = sorted(counts) if wanted is None else _known(wanted, sorted(counts), "The scenes have")
        enough = [name for name in names if counts[name] >= MIN_IMAGES]
        rare = ", ".join(f"{name!r} (in {counts[name]})" for name in names if name not in enough)
        if rare and (wanted is not None or not enough):
            raise FovealError(f"A class must be in at least {MIN_IMAGES} images. Label more of: {rare}.")
        if rare and not quiet:
            _log.warning(f"Left out the classes that are in fewer than {MIN_IMAGES} images: {rare}.")
        return enough


def _image_counts(scenes: Sequence[Scene]) -> Counter[str]:
    return Counter(label for scene in as_scenes(scenes) for label in set(scene.labels))


def _with_negatives_in_each(study: Study) -> np.ndarray:
    """The folds. A still camera's empty frames are one group, without which a model knows no absence."""
    folds, n_folds = study.folds.copy(), study.folds.max() + 1
    for absent in ~study.targets.present.T:
        if absent.sum() > 1 and len(set(folds[absent])) == 1:
            _log.warning("The images without a class are near copies, so they both train and test.")
            folds[absent] = np.arange(absent.sum()) * n_folds // absent.sum()
    return np.unique(folds, return_inverse=True)[1]


def _known(wanted: Any, names: list[str], holder: str) -> list[str]:
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    chosen = list(dict.fromkeys(map(str, wanted if several else [wanted])))
    if not chosen or (unknown := [name for name in chosen if name not in names]):
        cause = f"There is no class {', '.join(map(repr, unknown))}" if chosen else "No class was named"
        raise FovealError(f"{cause}. {holder}: {', '.join(map(repr, names))}.")
    return chosen
