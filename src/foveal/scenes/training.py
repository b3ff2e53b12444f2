"""From labelled scenes to a trained prior, and to the held-out results that check one."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, starmap
from typing import Any

import numpy as np

from foveal.context.arrays import Prediction
from foveal.errors import FovealError, OnError, report
from foveal.gating.tiles import Tiling
from foveal.io.images import Picture
from foveal.io.media import map_images
from foveal.io.scenes import Scene
from foveal.numerics.sampling import evenly
from foveal.numerics.threads import serial_blas
from foveal.numerics.workers import Progress
from foveal.scenes.audit import Audit, Judged, audit
from foveal.scenes.changes import CHANGES
from foveal.scenes.describer import Describer, Description
from foveal.scenes.evaluation import Evaluation
from foveal.scenes.learned import Learned, Study
from foveal.scenes.memory import Memory
from foveal.scenes.sample import Identity, Sample, take_sample
from foveal.scenes.scoring import Case, Scorer

_CHANGED_CELLS = 25_000  # in the images that are tested under each change

_log = logging.getLogger("foveal")


@dataclass(frozen=True)
class Trainer:
    """A prior's settings, with the scenes of one call and the site of each."""

    describer: Describer
    model: Any
    classes: list[str]
    scenes: Sequence[Scene]
    sites: Sequence[Any]
    n_jobs: int | None = None
    on_error: OnError | None = None
    progress: Progress | None = None
    n_folds: int = 4
    seed: int | None = 0
    _told: set[str] = field(default_factory=set)

    def sample(self) -> Sample:
        return take_sample(
            self.describer, self.scenes, self.sites, self.classes, self.n_jobs, self._tell, self.progress
        )

    def _tell(self, error: FovealError) -> None:
        """Once for each file, though some are read twice."""
        if str(error) not in self._told:
            self._told.add(str(error))
            report(error, self.on_error)

    def study(self, sample: Sample) -> Study:
        return Study.prepare(sample, self.classes, self.n_folds)

    def learn(self, study: Study) -> Learned:
        return Learned.fit(study, self.model, self.describer.encoder, self.seed, self.n_jobs)

    def audit(self, sample: Sample, by_site: bool = False) -> Audit:
        study = Study.prepare(sample, self.classes, self.n_folds, by_site)
        learned = self.learn(study)
        folds = {example.position: fold for example, fold in zip(sample, study.folds.tolist(), strict=True)}

        def judged(at: int, description: Description) -> Judged:
            vector = learned.projection(description.features)[0]
            prediction: Prediction = learned.model.predict(vector, description.cells, folds.get(at))
            return Judged(at, self.scenes[at], folds.get(at, at % self.n_folds), prediction)

        whole = {
            one.position: one.descriptions[0] for one in sample if one.scene is self.scenes[one.position]
        }
        rest = self._described([at for at in range(len(self.scenes)) if at not in whole], learned, quiet=True)
        with serial_blas():
            everything = chain(whole.items(), ((at, case.description) for at, _, case in rest))
            return audit(starmap(judged, everything), learned, self.classes, self.seed)

    def cross_validate(self, sample: Sample, recall: float, tiling: Tiling | None) -> Evaluation:
        scorer, folds = Scorer(self.classes, recall, tiling), _with_negatives_in_each(self.study(sample))
        changed = self._to_change([example.position for example in sample])
        for fold in range(folds.max() + 1):
            learned = self.learn(
                self.study([one for one, own in zip(sample, folds, strict=True) if own != fold])
            )
            tests = [sample[row] for row in np.flatnonzero(folds == fold)]
            again = [
                one.position
                for one in tests
                if one.position in changed or one.scene is not self.scenes[one.position]
            ]
            cases = {at: case for at, _, case in self._described(again, learned, changed, quiet=True)}
            with serial_blas():
                for one in tests:
                    scorer.add(
                        learned, cases.get(one.position) or Case(one.scene, one.site, one.descriptions[0])
                    )
        return scorer.finish()

    def test(
        self, learned: Learned, memory: Memory, recall: float, tiling: Tiling | None
    ) -> Evaluation | None:
        """None if the prior was trained on most of the scenes."""
        if memory.has_labels_of(self.scenes):
            return None
        scorer, positions = Scorer(self.classes, recall, tiling), range(len(self.scenes))
        n_seen = n_near = 0
        for _, identity, case in self._described(positions, learned, self._to_change(positions)):
            if memory.has(case.scene, identity):
                n_seen += 1
                continue
            with serial_blas():
                n_near += memory.has_near_copy(case.scene, identity)
                scorer.add(learned, case)
        if n_seen > scorer.n_images:
            return None
        if n_seen:
            _log.warning(f"Left out {n_seen} images that the prior was trained on.")
        if (evaluation := scorer.finish(n_near)).flattered:
            _log.warning(evaluation.flattered)
        return evaluation

    def _to_change(self, positions: Sequence[int]) -> set[int]:
        """A bounded sample of the scenes with each class."""
        cells = np.mean([np.prod(self.describer.shape(self.scenes[at].size)) for at in positions])
        most, chosen = max(int(_CHANGED_CELLS / cells), 20) // len(self.classes) + 1, set()
        for name in self.classes:
            having = [at for at in positions if name in self.scenes[at].labels]
            chosen |= {having[k] for k in evenly(len(having), most)}
        return chosen

    def _described(
        self, positions: Sequence[int], learned: Learned, changed: Any = (), quiet: bool = False
    ) -> Iterator[tuple[int, Identity, Case]]:
        """Whole scenes, as the prior will see them. `quiet` is for those that the progress has counted."""
        images = (((at, at in changed), self.scenes[at].image) for at in positions)
        describe = partial(_describe, self.describer, learned)
        for (at, _), (identity, *found) in map_images(
            describe, images, on_error=self._tell, n_jobs=self.n_jobs
        ):
            if self.progress and not quiet:
                self.progress(1)
            yield at, identity, Case(self.scenes[at], self.sites[at], *found)


def _describe(describer: Describer, learned: Learned, key: tuple[int, bool], picture: Picture) -> tuple:
    pixels = describer.scaled(picture, learned.novelty)
    identity = Identity.of(pixels)
    rng = np.random.default_rng(identity.fingerprint)
    changed = {name: describer(change(pixels, rng)) for name, change in CHANGES.items() if key[1]}
    plain = describer(pixels)
    return identity, plain, changed and {"none": plain, **changed}


def _with_negatives_in_each(study: Study) -> np.ndarray:
    """The folds. A still camera's empty frames are one group, without which a model knows no absence."""
    folds, n_folds = study.folds.copy(), study.folds.max() + 1
    for absent in ~study.targets.present.T:
        if absent.sum() > 1 and len(set(folds[absent])) == 1:
            _log.warning("The images without a class are of one site, so they both train and test.")
            folds[absent] = np.arange(absent.sum()) * n_folds // absent.sum()
    return np.unique(folds, return_inverse=True)[1]
