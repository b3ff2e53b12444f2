"""The recognizer: from folders, clips or arrays to the name of an object."""

import logging
import operator
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from foveal.errors import FovealError, OnError
from foveal.features import Appearance, Network, Pixels
from foveal.io.files import PathLike
from foveal.io.images import Picture
from foveal.io.model_file import save_model
from foveal.io.objects import ViewsLike
from foveal.numerics.estimator import require_between, require_count, require_fitted
from foveal.numerics.stages import name_of_stage, stage
from foveal.numerics.threads import chunks, limited
from foveal.numerics.workers import Progress
from foveal.objects.classifiers import require_set_classifier
from foveal.objects.collecting import Collected
from foveal.objects.crops import Crop
from foveal.objects.embedder import Embedder, Views
from foveal.objects.evaluation import Evaluation, Examiner
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label, Match
from foveal.objects.reading import empty_scene
from foveal.objects.rounds import NOTHING_READ, Round, cross_validation, unseen
from foveal.objects.samples import Samples
from foveal.objects.sets import Numbered, embedded, labelled, numbered, precomputed
from foveal.objects.streams import Stream, Tracks
from foveal.objects.training import collect, report_shared
from foveal.subspace import LocalSubspaceClassifier
from foveal.subspace.sets import encode_labels

_NAMED_FEATURES = {None: Network, "network": Network, "gabor": Appearance}
_UNCALIBRATED = "a guess, since there are too few views to hold any out"
_changing = threading.RLock()  # Not an attribute, which could be neither copied nor pickled.


@stage("recognizer")
class Recognizer(ClassifierMixin, BaseEstimator):
    """Names an object from a set of views: a folder, a video, a list or stack of images, or one image.

    features: "network" (the default, downloaded once), "gabor" (faster, with no download), or an object from
        `foveal.features`; "precomputed" takes `(n_views, n_features)` arrays instead of images.
    classifier: a classifier of sets from `foveal.subspace`, or a pipeline that ends in one.
    crop: an xyxy box in pixels, or a function from an image to a box, to pixels, or to None for no object.
    false_reject_rate: the share of known objects that `identify` may call unknown.
    n_jobs: threads; by default, all cores.
    background: a clip or photo of the empty scene.
    isolate: free objects of their background where a set shows it; on, unless the features are raw `Pixels`.
    max_views: the most views of a class that are learned from and kept, altered copies included.

    `crop`, `background` and `false_reject_rate` can be changed after training.
    """

    def __init__(
        self,
        features: Any = None,
        classifier: Any = None,
        crop: Crop | None = None,
        false_reject_rate: float = 0.05,
        n_jobs: int | None = None,
        background: ViewsLike | None = None,
        isolate: bool | None = None,
        max_views: int = 224,
    ) -> None:
        self.features = features
        self.classifier = classifier
        self.crop = crop
        self.false_reject_rate = false_reject_rate
        self.n_jobs = n_jobs
        self.background = background
        self.isolate = isolate
        self.max_views = max_views

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Wu and Fukui's 16 × 16 grey pixels, and the corrected ensemble, which takes overrides too."""
        ensemble = LocalSubspaceClassifier.paper()
        ensemble.set_params(
            **{name: overrides.pop(name) for name in ensemble.get_params() if name in overrides}
        )
        return cls(**{"features": Pixels(), "classifier": ensemble, **overrides})

    def fit(
        self,
        sets: Iterable[ViewsLike],
        labels: Iterable[Label],
        *,
        channel_order: str = "rgb",
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from view sets and their labels, as `read_objects` returns them.

        An unreadable file raises; with `on_error`, that is called and the file left out.
        `progress` is called with the number of sets read since its last call.
        """
        fresh = self._untrained(self.features)
        listed, classes, codes = labelled(sets, labels)
        collected = fresh._collect(listed, codes, channel_order, on_error, progress)
        if lost := [label for code, label in enumerate(classes.tolist()) if code not in collected]:
            raise FovealError(f"No view of {_listed(lost)} could be read. Mend or remove those classes.")
        samples = [one.samples for one in collected.values()]
        report_shared(classes, samples, collected, listed)
        with limited(self.n_jobs):
            fresh._adopt(Gallery.fit(self.classifier, classes, samples))
        self.__dict__.update(vars(fresh))
        return self

    def identify(self, views: ViewsLike, *, channel_order: str = "rgb") -> Match:
        """The verdict on one view set. Its `label` is None when the object is unknown."""
        return next(self.identify_each([views], channel_order=channel_order))[1]

    def identify_each(
        self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb", on_error: OnError | None = None
    ) -> Iterator[tuple[int, Match]]:
        """Stream each set's position and verdict. With `on_error`, a set that cannot be used is left out."""
        gallery = self._gallery()
        for batch in self._queries(gallery, sets, channel_order, on_error):
            yield from zip(batch, self._matches(gallery, list(batch.values())), strict=True)

    def similarity(self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb") -> np.ndarray:
        """Scores in [0, 1] of shape `(n_sets, n_classes)`, ordered as `classes_`."""
        return self._scores(self._gallery(), sets, channel_order)

    decision_function = similarity

    def predict(self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb") -> np.ndarray:
        """The best class of each set, however poor the match."""
        gallery = self._gallery()
        return gallery.classes[self._scores(gallery, sets, channel_order).argmax(axis=1)]

    def embed(self, views: ViewsLike, *, channel_order: str = "rgb") -> np.ndarray:
        """A set's `(n_views, n_features)` vectors; needs no fit. A view that shows nothing is all zero."""
        return next(self._described(self._embedder(), [(0, views)], channel_order))[1].vectors

    def enroll(
        self,
        views: ViewsLike,
        label: Label,
        *more: ViewsLike,
        channel_order: str = "rgb",
        on_error: OnError | None = None,
    ) -> Self:
        """Learn one more view set, or `more`, of a new class or a known one. No earlier image is needed."""
        sets = [list(one) if isinstance(one, Iterator) else one for one in (views, *more)]
        with _changing:
            if not hasattr(self, "gallery_"):
                return self.fit(sets, [label] * len(sets), channel_order=channel_order, on_error=on_error)
            gallery = self.gallery_
            classes, codes = encode_labels([*gallery.classes.tolist(), label], len(gallery.classes) + 1)
            index = int(codes[-1])
            known = gallery.samples[index] if len(classes) == len(gallery.classes) else None
            collected = self._collect(sets, np.full(len(sets), index), channel_order, on_error, known=known)
            if not collected:
                raise FovealError(f"No view of {label!r} could be read, so nothing was learned.")
            samples, sources, _ = collected[index]
            if n_added := samples.n_vectors * sum(map(bool, sources)) // len(sources):
                with limited(self.n_jobs):
                    self._adopt(gallery.updated(self.classifier, classes, index, samples, n_added))
                report_shared(classes, self.gallery_.samples, collected, sets)
        return self

    def forget(self, label: Label) -> Self:
        """Remove a class, and learn the rest afresh so that nothing of it stays."""
        with _changing:
            classes, samples = self._gallery().classes.tolist(), list(self.gallery_.samples)
            if np.ndim(label) or label not in classes:
                raise FovealError(f"There is no class {label!r}. This model knows: {_listed(classes)}.")
            if len(classes) == 1:
                raise FovealError(f"{label!r} is the only class. Enroll another first, or discard the model.")
            del samples[classes.index(label)]
            classes.remove(label)
            with limited(self.n_jobs):
                self._adopt(Gallery.fit(self.classifier, np.array(classes), samples))
        return self

    def stream(self, window: int = 10, *, channel_order: str = "rgb") -> Stream:
        """Its `update(frame)` gives the verdict over the latest `window` frames."""
        require_fitted(self, "gallery_")
        return Stream(self, window, channel_order)

    def tracks(self, window: int = 10, *, patience: int = 60, channel_order: str = "rgb") -> Tracks:
        """Its `update(frame, detections)` names each track. One unseen for `patience` updates is dropped."""
        require_fitted(self, "gallery_")
        return Tracks(self, window, patience, channel_order)

    def evaluate(
        self,
        sets: Iterable[ViewsLike],
        labels: Iterable[Label],
        *,
        channel_order: str = "rgb",
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Measure a trained recognizer on new sets. Untrained, or on its own sets, it is cross-validated."""
        listed, classes, codes = labelled(sets, labels)
        if hasattr(self, "gallery_"):
            gallery, embedder = self.gallery_, self._query_embedder(self.gallery_)
            described = self._described(embedder, enumerate(listed), channel_order, on_error, progress, True)
            if cases := unseen(gallery, listed, classes[codes].tolist(), described):
                examiner = Examiner(self.false_reject_rate, embedder, channel_order, cross_validated=False)
                with limited(self.n_jobs):
                    return examiner.evaluate([Round(gallery, cases)])
            on_error, progress = on_error and (lambda error: None), None  # Both have heard of these sets.
        fresh = self._untrained(getattr(self, "features_", self.features))
        if not (by_code := fresh._collect(listed, codes, channel_order, on_error, progress)):
            raise FovealError(NOTHING_READ)
        classes, collected = classes[list(by_code)], list(by_code.values())
        report_shared(classes, [one.samples for one in collected], dict(enumerate(collected)), listed)
        examiner = Examiner(self.false_reject_rate, fresh._embedder(), channel_order, cross_validated=True)
        with limited(self.n_jobs):
            return examiner.evaluate(cross_validation(self.classifier, classes, collected, listed))

    def save(self, path: PathLike) -> None:
        """Write one file. It holds the network, the kept views' vectors and thumbnails, and `background`."""
        require_fitted(self, "gallery_")
        save_model(path, self, "objects")

    def describe(self) -> dict[str, str]:
        """A summary for people to read."""
        gallery = self._gallery()
        samples = gallery.samples
        views, sets = sum(one.n_views for one in samples), sum(one.n_sets for one in samples)
        facts = {
            "classes": f"{len(samples)}: {_listed(gallery.classes.tolist())}",
            "learned from": f"{views} views in {sets} sets",
            "background": f"removed for {sum(one.cut_out for one in samples)} of {len(samples)} classes",
            "features": _summary(self.features_),
            "classifier": "default" if self.classifier is None else _summary(self.classifier),
            "unknown": f"loses about {self.false_reject_rate:.1%} of known objects"
            if gallery.calibration.n_groups
            else _UNCALIBRATED,
        }
        if isinstance(self.features_, Network):
            facts["orientation"] = "any angle" if gallery.turns else "as in the training views"
        return facts | ({} if self.crop is None else {"crop": str(self.crop)})

    def to_state(self) -> dict[str, Any]:
        """The features as training resolved them, and the empty scene as pixels, in place of their names."""
        self._embedder()
        resolved = {"features": self.features_, "background": self._scene}
        return self.get_params(deep=False) | resolved | {"gallery": self.gallery_}

    @classmethod
    def from_state(cls, values: Mapping[str, Any], version: int) -> Self:
        recognizer = cls(**{name: value for name, value in values.items() if name != "gallery"})
        recognizer.features_ = recognizer.features
        recognizer._adopt(values["gallery"], quiet=True)
        return recognizer

    def _untrained(self, features: Any) -> Self:
        """A copy with its settings resolved, so that a fit that fails changes nothing."""
        require_count("max_views", self.max_views)
        require_between("false_reject_rate", self.false_reject_rate, 0, 1)
        require_set_classifier(self.classifier)
        fresh = type(self)(**self.get_params(deep=False))
        fresh.features_ = _resolved(features)
        return fresh

    def _adopt(self, gallery: Gallery, quiet: bool = False) -> None:
        self.classes_, self.n_features_in_, self.gallery_ = gallery.classes, gallery.n_features, gallery
        if not quiet and not gallery.calibration.n_groups:
            logging.getLogger("foveal").warning(f'"Unknown" and the confidence are {_UNCALIBRATED}.')

    def _gallery(self) -> Gallery:
        """A call takes this once, so that another thread may enroll meanwhile."""
        require_fitted(self, "gallery_")
        return self.gallery_

    def _embedder(self) -> Embedder | None:
        """None for precomputed features. It holds the background, so it is kept until a setting changes."""
        settings = getattr(self, "features_", self.features), self.crop, self.background, self.isolate
        if not hasattr(self, "_made") or any(map(operator.is_not, settings, self._made[0])):
            features = self.features_ if hasattr(self, "features_") else _resolved(self.features)
            self._scene: Picture | None = None if self.background is None else empty_scene(self.background)
            isolate = self._scene is not None or not isinstance(features, Pixels)
            embedder = Embedder(features, self.crop, isolate if self.isolate is None else self.isolate)
            embedder = replace(embedder, empty=self._scene and embedder.reader.read(self._scene))
            self._made: tuple[Any, Embedder | None] = (
                settings,
                None if isinstance(features, str) else embedder,
            )
        return self._made[1]

    def _query_embedder(self, gallery: Gallery) -> Embedder | None:
        embedder = self._embedder()
        return embedder and gallery.suited(embedder)

    def _described(
        self,
        embedder: Embedder | None,
        sets: Numbered,
        channel_order: str,
        on_error: OnError | None = None,
        progress: Progress | None = None,
        fingerprints: bool = False,
    ) -> Iterator[tuple[int, Views]]:
        """The position and the vectors of each set that can be used."""
        if embedder:
            embedder = replace(embedder, fingerprints=fingerprints)
            found = embedded(embedder, sets, channel_order, self.n_jobs, on_error)
        else:
            found = precomputed(sets, getattr(self, "n_features_in_", None), fingerprints, on_error)
        for position, views in found:
            if progress:
                progress(1)
            if views:
                yield position, views

    def _collect(
        self,
        sets: list[Any],
        codes: np.ndarray,
        channel_order: str,
        on_error: OnError | None,
        progress: Progress | None = None,
        known: Samples | None = None,
    ) -> dict[int, Collected]:
        embedder = self._embedder()
        embedder = embedder and replace(embedder, max_views=self.max_views)
        by_class = [(position, sets[position]) for position in np.argsort(codes, kind="stable").tolist()]
        described = self._described(embedder, by_class, channel_order, on_error, progress, True)
        return collect(described, sets, codes, embedder, self.max_views, self.n_jobs, known)

    def _queries(
        self, gallery: Gallery, sets: Iterable[Any], channel_order: str, on_error: OnError | None = None
    ) -> Iterator[dict[int, np.ndarray]]:
        """Batches of vectors, by the positions of their sets."""
        embedder = self._query_embedder(gallery)
        described = self._described(embedder, numbered(sets), channel_order, on_error)
        return map(dict, chunks(((i, views.vectors) for i, views in described), 32 if embedder else 512))

    def _scores(self, gallery: Gallery, sets: Iterable[Any], channel_order: str) -> np.ndarray:
        parts = [np.empty((0, len(gallery.classes)))]
        for batch in self._queries(gallery, sets, channel_order):
            with limited(self.n_jobs):
                parts.append(gallery.scores(list(batch.values())))
        return np.concatenate(parts)

    def _matches(self, gallery: Gallery, queries: list[np.ndarray]) -> list[Match]:
        require_between("false_reject_rate", self.false_reject_rate, 0, 1)
        with limited(self.n_jobs):
            return gallery.matches(queries, self.false_reject_rate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _resolved(features: Any) -> Any:
    """The features that a setting stands for, as a trained model keeps them."""
    if isinstance(features, str | None):
        if features == "precomputed":
            return features
        features = _NAMED_FEATURES[features]() if features in _NAMED_FEATURES else features
    if isinstance(features, type) or not hasattr(features, "transform"):
        raise FovealError(
            "features must be 'network', 'gabor', 'precomputed', or such as Pixels() or Backbone(); "
            f"got {features!r}."
        )
    return features.resolved() if hasattr(features, "resolved") else features


def _summary(part: Any) -> str:
    """Its name, and the settings that it was given."""
    if isinstance(part, str):
        return part
    if isinstance(part, Network):
        return f"network (MobileNetV3 at {part.size} px)"
    settings = " ".join(repr(part).split()).partition("(")[2].removesuffix(")")
    return name_of_stage(part) + (f" ({settings})" if settings else "")


def _listed(labels: list[Label]) -> str:
    return ", ".join(map(str, labels[:30])) + (", …" if len(labels) > 30 else "")
