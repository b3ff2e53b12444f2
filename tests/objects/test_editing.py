import numpy as np
import pytest
from PIL import Image
from turntables import flat, subspace_sets

import foveal
from foveal import FovealError, Recognizer

SETS = subspace_sets(4, n_sets=5)


def model(labels="abcd", **settings):
    return Recognizer("precomputed", **settings).fit(flat(SETS[:, :3])[0], np.repeat(list(labels), 3))


def test_renaming_changes_nothing_else():
    before, after = model(), model().rename("a", "zebra")
    assert after.classes_.tolist() == ["b", "c", "d", "zebra"]
    for views in SETS[:, 4]:
        old, new = before.identify(views), after.identify(views)
        assert (new.label, new.confidence) == (
            {"a": "zebra"}.get(old.label, old.label),
            pytest.approx(old.confidence),
        )


@pytest.mark.parametrize(("labels", "into"), [("ac", "x"), ("c", "a"), ("ac", "c")])
def test_merging_is_as_training_together(labels, into, tmp_path):
    model().merge(*labels, into=into).save(tmp_path / "m")
    merged, together = foveal.load(tmp_path / "m"), model([into, "b", into, "d"])
    assert merged.counts() == together.counts()
    assert merged.similarity(SETS[:, 4]) == pytest.approx(together.similarity(SETS[:, 4]), abs=1e-4)


def test_a_merged_class_keeps_within_max_views():
    assert max(count.n_views for count in model(max_views=40).merge("a", "b", into="a").counts()) == 40


def test_a_set_is_forgotten_as_if_never_taught():
    sets, labels = flat(SETS[:, :3])
    never = Recognizer("precomputed").fit(sets[:4] + sets[5:], labels[:4] + labels[5:])
    forgot = model(range(4)).forget(1, set=2)
    assert forgot.counts() == never.counts()
    assert forgot.similarity(SETS[:, 4]) == pytest.approx(never.similarity(SETS[:, 4]), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda one: one.rename("a", "b"), "already is a class 'b'"),
        (lambda one: one.rename("a", 3), "all text or all whole numbers"),
        (lambda one: one.merge("a", into="a"), "two classes or more"),
        (lambda one: one.merge("a", "q", into="b"), "no class 'q'"),
        (lambda one: one.forget("a", set="monday"), "one of these: 1, 2, 3"),
        (lambda one: one.forget("a", 1).forget("a", 1).forget("a", 1), "only set"),
        (lambda one: one.enroll(SETS[0, 0]), "a view set and its label"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(change, cause):
    with pytest.raises(FovealError, match=cause):
        change(model())


def test_the_audit_finds_swapped_views_also_among_those_that_were_not_kept():
    sets = subspace_sets(5, n_sets=2, n_views=40)
    sets[0, 0, 7], sets[3, 1, 20] = sets[2, 0, 0] * 1.1 + 0.1, sets[1, 0, 3] * 0.9 + 0.1
    suspects = Recognizer("precomputed", max_views=30).audit(*flat(sets))
    assert len(suspects) == 400
    assert {one[:3] for one in suspects[:2]} == {("view 8 of Set 0", 0, 2), ("view 21 of Set 7", 3, 1)}
    assert suspects[1].suspicion > 0.5 > suspects[8].suspicion


@pytest.mark.parametrize("n_sets", [1, 2])
def test_a_merged_class_of_unlike_members_still_refuses_strangers(n_sets):
    sets = subspace_sets(12, n_sets=3, n_views=40)
    taught, labels = flat(sets[:6, :n_sets])
    recognizer = Recognizer("precomputed").fit(taught, labels, groups=labels).merge(0, 1, into=0)
    found = [match.label for _, match in recognizer.identify_each(sets[:, 2, :5])]
    assert found == [0, 0, 2, 3, 4, 5, *[None] * 6]


def test_a_picture_of_two_merged_classes_counts_once():
    recognizer = Recognizer("precomputed").fit([SETS[0, 0], SETS[0, 0], SETS[1, 0]], list("abc"))
    assert recognizer.merge("b", into="a").counts()[0].n_views == 12


def test_a_name_that_is_another_sets_number_forgets_neither(tmp_path, rng):
    for name in "23":
        (tmp_path / "a" / name).mkdir(parents=True)
        Image.fromarray(rng.integers(0, 255, (32, 32), np.uint8)).save(tmp_path / "a" / name / "view.png")
    recognizer = Recognizer("gabor").fit(*foveal.read_objects(tmp_path))
    with pytest.raises(FovealError, match="several sets '2'"):
        recognizer.forget("a", "2")
    assert recognizer.forget("a", "2 (3)").counts()[0].sets == ["1 (2)"]
