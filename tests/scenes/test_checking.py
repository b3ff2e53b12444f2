"""The audit and the evaluation."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from toy_scenes import toy_scenes

from foveal import FovealError, ScenePrior
from foveal.context import JointModel
from foveal.context.arrays import Prediction
from foveal.scenes.changes import CHANGES
from foveal.scenes.placement import placement_odds
from foveal.scenes.scoring import search_curve

QUICK = JointModel(n_steps=100)


def test_the_audit_puts_moved_and_deleted_labels_first(train):
    scenes, cars = list(train), [k for k, scene in enumerate(train) if "car" in scene.labels]
    moved, deleted = cars[:5], cars[5:10]
    for k in moved:
        scenes[k] = replace(train[k], boxes=train[k].boxes - [[0], [28]] * np.array([0, 1, 0, 1]))
    for k in deleted:
        scenes[k] = replace(train[k], labels=("sun",), boxes=train[k].boxes[:1])
    audit = ScenePrior("car").audit(scenes)
    assert (len(audit.misplaced), len(audit.missing)) == (len(cars) - 5, len(train))
    assert {(f.index, f.box) for f in audit.misplaced[:8]} >= {(k, tuple(scenes[k].boxes[1])) for k in moved}
    assert {finding.index for finding in audit.missing[:14] if finding.box is None} >= set(deleted)
    # A car whose box was moved has no label any more, in an image that has one.
    for finding in (one for one in audit.missing[:14] if one.index in moved + deleted):
        np.testing.assert_allclose(finding.region, train[finding.index].boxes[1], atol=9)
    assert len({finding.index for finding in audit.missing[:14] if finding.box} & set(moved)) >= 4
    assert all(finding.scene is scenes[finding.index] for finding in audit.misplaced + audit.missing)


@pytest.mark.parametrize("make", [lambda: ScenePrior(model=QUICK), ScenePrior.paper])
def test_an_audit_of_few_scenes_with_odd_boxes_is_finite(make, train):
    odd = np.array([[0, 0, 160, 128], [5, 5, 5, 5], [150, 120, 200, 200]])
    audit = make().audit([replace(scene, labels=("thing",) * 3, boxes=odd) for scene in train[:4]])
    assert len(audit.misplaced) == 12 and not audit.missing
    assert all(0 <= finding.probability <= 1 for finding in audit.misplaced)


def test_a_box_out_of_line_with_its_neighbours_is_doubted_even_if_the_map_is_flat(rng):
    owners = np.repeat(np.arange(100), 4)
    corners = np.column_stack([0.9 * rng.random(400), 0.3 * rng.random(100)[owners] + 0.6 * (owners % 2)])
    corners[0, 1] += 0.6
    flat = [Prediction(np.float64(0.5), np.full(4, 0.5), *np.full((2, 16, 16), 0.1, np.float32))] * 100
    assert placement_odds(flat, np.hstack([corners, corners + 0.05]), owners, owners // 25, rng).argmin() == 0


def test_an_evaluation_agrees_with_the_estimates_and_the_gates(prior, unseen):
    car = prior.evaluate(unseen, np.arange(300) % 3, recall=0.8, tile=32)["car"]
    estimates = [found for _, found in prior.scan([scene.image for scene in unseen])]
    presence, present = np.array(
        [(e["car"].presence, "car" in s.labels) for e, s in zip(estimates, unseen, strict=True)]
    ).T
    np.testing.assert_allclose(car.presence, presence, atol=1e-4)
    assert car.auroc == pytest.approx(roc_auc_score(present, presence), abs=1e-3)
    assert car.calibration_error < 0.05 and car.center_error[1] < car.fixed_center_error[1] / 2
    for promise in car.promises:
        gate = prior.gate("car", promise.asked, tile=32 if promise.mode == "tiles" else None)
        run = np.mean([len(d.regions) / d.n_regions for d in map(gate.judge, estimates)])
        assert promise.skipped == pytest.approx(1 - run, abs=0.004)
    assert car.beats_fixed_map and "beats a fixed map" in car.verdict
    gate = car.gates["tiles"]
    assert gate.asked == 0.8 and f"skips {gate.skipped:.0%}" in car.verdict
    assert len(car.lost) == round((1 - gate.recall) * present.sum())
    assert sum(site.objects * site.n_objects for site in car.by_site) == pytest.approx(
        present.sum() - len(car.lost)
    )
    assert car.perfect["frames"] == 1 - present.mean() and gate.skipped < car.perfect["tiles"] + 0.01
    assert [one.name for one in car.by_change] == ["none", *CHANGES]
    assert sum(band.count for band in car.by_size) == present.sum()
    assert json.loads(json.dumps(car.summary()))["n_images"] == 300


def test_it_says_so_when_a_fixed_map_does_as_well(train):
    scenes = [replace(scene, labels=("door",), boxes=[[45, 70, 70, 90]]) for scene in train[:80]]
    evaluation = ScenePrior(features="gabor", model=QUICK).evaluate(scenes)
    assert evaluation.cross_validated and evaluation["door"].auroc is None
    assert "does not beat a fixed map" in str(evaluation)


def test_training_images_never_count_as_tests(train, unseen, caplog):
    prior = ScenePrior("car", "gabor", QUICK).fit(train[:60])
    mixed = prior.evaluate(train[:10] + unseen[:30])
    assert (mixed.n_images, mixed.cross_validated) == (30, False) and "Left out 10" in caplog.text
    own = prior.evaluate(train[:60])
    assert (own.n_images, own.cross_validated) == (60, True)


def test_near_copies_of_training_images_are_told(prior, train, unseen, caplog):
    assert prior.evaluate(unseen[:40]).flattered is None
    copies = [
        replace(s, image=np.roll(s.image, 1, 1), boxes=s.boxes + np.array([1, 0, 1, 0])) for s in train[:10]
    ]
    assert prior.evaluate(copies + unseen[:30]).n_near_copies >= 9
    assert "of the 40 test images are near copies" in caplog.text


def test_scenes_without_the_class_cannot_be_evaluated(paper_prior):
    scenes = [replace(scene, labels=(), boxes=[]) for scene in toy_scenes(5, 8)]
    with pytest.raises(FovealError, match="none of the prior's classes"):
        paper_prior.evaluate(scenes)


def test_the_search_curve_agrees_with_searching(rng):
    scores = rng.random(1000)
    wanted = rng.choice(scores, 200, replace=False, p=scores / scores.sum())
    expected = [(scores >= np.sort(wanted)[-count]).mean() for count in range(100, 201)]
    np.testing.assert_allclose(search_curve(scores, wanted), expected, atol=1e-9)
    np.testing.assert_allclose(search_curve(np.ones(50), np.ones(7)), np.linspace(0.5, 1, 101))
