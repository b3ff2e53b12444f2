import numpy as np
import pytest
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
