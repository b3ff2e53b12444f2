"""The recognizer: from folders, clips or arrays to the name of an object."""

import copy
import logging
import operator
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from foveal import features as feature_classes
from foveal import subspace
from foveal.embedding.crops import Crop
from foveal.embedding.looks import Looks, Need
from foveal.embedding.sets import name_of
from foveal.embedding.workers import Progress
from foveal.errors import FovealError, OnError
from foveal.features import Appearance, Pixels
from foveal.io.files import PathLike
from foveal.io.images import Picture
from foveal.io.model_file import save_model
from foveal.io.objects import ViewsLike
from foveal.numerics.estimator import require_between, require_count, require_fitted
from foveal.numerics.threads import chunks, limited
from foveal.objects.catalogue import Catalogue
from foveal.objects.evaluation import Evaluation, Examiner
from foveal.objects.gallery import Gallery, require_set_classifier
from foveal.objects.intake import Intake, labelled
from foveal.objects.match import Label, Match
from foveal.objects.rejection import Calibration
from foveal.objects.rounds import Case, Round, cross_validation, unseen
from foveal.objects.specimens import Specimen
from foveal.objects.streams import Stream, Tracks
from foveal.subspace import LocalSubspaceClassifier
from foveal.subspace.sets import encode_labels

_UNCALIBRATED = "a guess, since there are too few views to hold any out"
_changing = threading.RLock()  # Not an attribute, which could be neither copied nor pickled.


class Recognizer(ClassifierMixin, BaseEstimator):
    """Names an object from a set of views: a folder, a video, a list or stack of images, or one image.

    features: `Appearance()` unless given; "precomputed" takes `(n_views, n_features)` arrays instead.
    classifier: a classifier of sets from `foveal.subspace`, or a pipeline that ends in one.
    crop: an xyxy box in pixels, or a function from an image to a box, to pixels, or to None for no object.
    false_reject_rate: the share of known objects that `identify` may call unknown.
    n_jobs: threads; by default, all cores.
    background: a clip or photo of the empty scene.
    isolate: free objects of their background where a set shows it; on, unless the features are raw `Pixels`.
    max_views: the most views of a class that are learned from and kept.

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
        max_views: int = 400,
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
        fresh = self._untrained()
        listed, classes, codes = labelled(sets, labels)
        members: list[list[Looks]] = [[] for _ in classes]
        for position, looks in fresh._lessons(listed, channel_order, on_error, progress):
            members[codes[position]].append(looks)
        if lost := [label for label, parts in zip(classes.tolist(), members, strict=True) if not parts]:
            raise FovealError(f"No view of {_listed(lost)} could be read. Mend or remove those classes.")
        fresh._learn(classes, [Specimen.of(parts, self.max_views) for parts in members])
        self.__dict__.update(vars(fresh))
        return self

    def identify(self, views: ViewsLike, *, channel_order: str = "rgb") -> Match:
        """The verdict on one view set. Its `label` is None when the object is unknown."""
        return next(self.identify_each([views], channel_order=channel_order))[1]

    def identify_each(
        self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb", on_error: OnError | None = None
    ) -> Iterator[tuple[int, Match]]:
        """Stream each set's position and verdict. With `on_error`, a set that cannot be used is left out."""
        catalogue = self._catalogue()
        for batch in self._queries(catalogue, sets, channel_order, on_error):
            yield from zip(batch, self._matches(catalogue, list(batch.values())), strict=True)

    def similarity(self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb") -> np.ndarray:
        """Scores in [0, 1] of shape `(n_sets, n_classes)`, ordered as `classes_`."""
        return self._scores(self._catalogue(), sets, channel_order)

    decision_function = similarity

    def predict(self, sets: Iterable[ViewsLike], *, channel_order: str = "rgb") -> np.ndarray:
        """The best class of each set, however poor the match."""
        catalogue = self._catalogue()
        return catalogue.classes[self._scores(catalogue, sets, channel_order).argmax(axis=1)]

    def embed(self, views: ViewsLike, *, channel_order: str = "rgb") -> np.ndarray:
        """A set's `(n_views, n_features)` vectors; needs no fit. A view that shows nothing is all zero."""
        return next(self._intake().looks([views], Need.BEST, None, channel_order, self.n_jobs))[1].best

    def enroll(
        self,
        views: ViewsLike,
        label: Label,
        *more: ViewsLike,
        channel_order: str = "rgb",
        on_error: OnError | None = None,
    ) -> Self:
        """Learn one more view set, or `more`, of a new class or a known one. No earlier image is needed."""
        sets = [views, *more]
        with _changing:
            if not hasattr(self, "catalogue_"):
                return self.fit(sets, [label] * len(sets), channel_order=channel_order, on_error=on_error)
            classes, codes = encode_labels([*self.classes_.tolist(), label], len(self.classes_) + 1)
            added = [looks for _, looks in self._lessons(sets, channel_order, on_error)]
            if not added:
                raise FovealError(f"No view of {label!r} could be read, so nothing was learned.")
            index, specimens = int(codes[-1]), list(self.catalogue_.specimens)
            if len(classes) > len(specimens):
                specimens.insert(index, Specimen.of(added, self.max_views))
            else:
                specimens[index] = specimens[index].plus(added, self.max_views)
            n_added = min(sum(len(looks.best) for looks in added), self.max_views)
            with limited(self.n_jobs):
                quick = self.classifier is None and self.catalogue_.updated(
                    classes, specimens, index, n_added
                )
            self._learn(classes, specimens, quick or None)
        return self

    def forget(self, label: Label) -> Self:
        """Remove a class, and learn the rest afresh so that nothing of it stays."""
        with _changing:
            classes, specimens = self._catalogue().classes.tolist(), list(self.catalogue_.specimens)
            if np.ndim(label) or label not in classes:
                raise FovealError(f"There is no class {label!r}. This model knows: {_listed(classes)}.")
            if len(classes) == 1:
                raise FovealError(f"{label!r} is the only class. Enroll another first, or discard the model.")
            del specimens[classes.index(label)]
            classes.remove(label)
            self._learn(np.array(classes), specimens)
        return self

    def stream(self, window: int = 10, *, channel_order: str = "rgb") -> Stream:
        """Its `update(frame)` gives the verdict over the latest `window` frames."""
        require_fitted(self, "catalogue_")
        return Stream(self, window, channel_order)

    def tracks(self, window: int = 10, *, patience: int = 60, channel_order: str = "rgb") -> Tracks:
        """Its `update(frame, detections)` names each track. One unseen for `patience` updates is dropped."""
        require_fitted(self, "catalogue_")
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
        judge = self if hasattr(self, "catalogue_") else self._untrained()
        listed, classes, codes = labelled(sets, labels)
        intake, n_features = judge._intake(), getattr(self, "n_features_in_", None)
        found = intake.looks(listed, Need.ALL, n_features, channel_order, self.n_jobs, on_error, progress)
        cases = [
            Case(name_of(listed[i], i), listed[i], classes[codes[i]].item(), looks) for i, looks in found
        ]
        if not cases:
            raise FovealError("There is nothing to test on: no set could be read.")
        examiner = Examiner(self.false_reject_rate, intake.embedder, channel_order)
        with limited(self.n_jobs):
            if judge is self and (new := unseen(self.catalogue_, cases)):
                return examiner.evaluate([Round(self.catalogue_, new)], cases, cross_validated=False)
            rounds = cross_validation(self.classifier, cases, self.max_views)
            return examiner.evaluate(rounds, cases, cross_validated=True)

    def save(self, path: PathLike) -> None:
        """Write one file. It holds the kept views' vectors, thumbnails of their benches, and `background`."""
        require_fitted(self, "catalogue_")
        saved = copy.copy(self)
        saved.features = None if self.features is None else self.features_
        saved.background = self._intake().scene
        save_model(path, saved, "objects", COMPONENTS)

    def describe(self) -> dict[str, str]:
        """A summary for people to read."""
        require_fitted(self, "catalogue_")
        specimens = self.catalogue_.specimens
        views, sets = sum(len(one.sets) for one in specimens), sum(one.n_sets for one in specimens)
        calibrated = self.catalogue_.whole.calibration.n_groups
        facts = {
            "classes": f"{len(specimens)}: {_listed(self.classes_.tolist())}",
            "learned from": f"{views} views in {sets} sets",
            "background": f"removed for {len(self.catalogue_.members)} of {len(specimens)} classes",
            "features": " ".join(repr(self.features_).split()),
            "classifier": "default" if self.classifier is None else " ".join(repr(self.classifier).split()),
            "unknown": f"loses about {self.false_reject_rate:.1%} of known objects"
            if calibrated
            else _UNCALIBRATED,
        }
        return facts | ({} if self.crop is None else {"crop": str(self.crop)})

    def _untrained(self) -> Self:
        """A copy with its settings resolved, so that a fit that fails changes nothing."""
        require_count("max_views", self.max_views)
        require_between("false_reject_rate", self.false_reject_rate, 0, 1)
        require_set_classifier(self.classifier)
        fresh = type(self)(**self.get_params(deep=False))
        features = fresh._intake().settings[0]
        fresh.features_ = features.resolved() if hasattr(features, "resolved") else features
        return fresh

    def _intake(self) -> Intake:
        """Kept until a setting changes, since it holds the decoded background."""
        features = getattr(self, "features_", Appearance() if self.features is None else self.features)
        settings = features, self.crop, self.background, self.isolate
        if not hasattr(self, "_made") or any(map(operator.is_not, settings, self._made.settings)):
            self._made: Intake = Intake(*settings)
        return self._made

    def _catalogue(self) -> Catalogue:
        """A call takes this once, so that another thread may enroll meanwhile."""
        require_fitted(self, "catalogue_")
        return self.catalogue_

    def _lessons(
        self, sets: list[Any], channel_order: str, on_error: OnError | None, progress: Progress | None = None
    ) -> Iterator[tuple[int, Looks]]:
        n_features = getattr(self, "n_features_in_", None)
        found = self._intake().looks(
            sets, Need.ALL, n_features, channel_order, self.n_jobs, on_error, progress
        )
        for position, looks in found:
            if not looks.shows("whole"):
                name = name_of(sets[position], position)
                raise FovealError(f"{name} shows only the empty scene. Record the object in it.")
            yield position, looks

    def _queries(
        self, catalogue: Catalogue, sets: Iterable[Any], channel_order: str, on_error: OnError | None = None
    ) -> Iterator[dict[int, Looks]]:
        """Batches of vectors, by the positions of their sets."""
        intake = self._intake().knowing(catalogue.benches)
        found = intake.looks(sets, catalogue.need, self.n_features_in_, channel_order, self.n_jobs, on_error)
        return map(dict, chunks(found, 32 if intake.embedder else 512))

    def _scores(self, catalogue: Catalogue, sets: Iterable[Any], channel_order: str) -> np.ndarray:
        parts = [np.empty((0, len(catalogue.classes)))]
        for batch in self._queries(catalogue, sets, channel_order):
            with limited(self.n_jobs):
                parts.append(catalogue.scores(list(batch.values())))
        return np.concatenate(parts)

    def _matches(self, catalogue: Catalogue, queries: list[Looks]) -> list[Match]:
        require_between("false_reject_rate", self.false_reject_rate, 0, 1)
        with limited(self.n_jobs):
            return catalogue.matches(queries, self.false_reject_rate)

    def _learn(self, classes: np.ndarray, specimens: list[Specimen], ready: Catalogue | None = None) -> None:
        with limited(self.n_jobs):
            catalogue = ready or Catalogue.fit(self.classifier, classes, specimens)
        self.classes_, self.n_features_in_ = classes, specimens[0].looks.best.shape[1]
        self.classifier_, self.catalogue_ = catalogue.whole.classifier, catalogue
        if not catalogue.whole.calibration.n_groups:
            logging.getLogger("foveal").warning(f'"Unknown" and the confidence are {_UNCALIBRATED}.')

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _listed(labels: list[Label]) -> str:
    return ", ".join(map(str, labels[:30])) + (", …" if len(labels) > 30 else "")


COMPONENTS = (
    *(Recognizer, Catalogue, Gallery, Calibration, Specimen, Looks, Picture, Pipeline),
    *feature_classes.COMPONENTS,
    *subspace.COMPONENTS,
)
