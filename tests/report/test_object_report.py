import re
from dataclasses import replace

import numpy as np
import pytest
from browser import HOSTILE_NAMES, check_report

from foveal import Recognizer
from foveal.objects.evaluation import Outcome
from foveal.report.objects import write_report

pytestmark = pytest.mark.filterwarnings("error")
NAMES = [*HOSTILE_NAMES, "long" * 40]


def stripes(rng, kind, n_views=8):
    """Views of stripes at the angle of their kind."""
    y, x = np.mgrid[:48, :48]
    along = x * np.cos(0.6 * kind) + y * np.sin(0.6 * kind)
    views = 128 + 100 * np.sin(along + rng.uniform(0, 6, (n_views, 1, 1)))
    return list((views + rng.uniform(-20, 20, views.shape)).astype(np.uint8))  # No two are one picture.


@pytest.fixture(scope="module")
def evaluation():
    """Two queries of each class, one with a wrong label, and a stranger."""
    rng, kinds = np.random.default_rng(0), list(range(len(NAMES))) * 2
    labels = [NAMES[kind] for kind in kinds]
    recognizer = Recognizer(isolate=False).fit([stripes(rng, kind) for kind in kinds], labels)
    stranger = list(rng.integers(0, 255, (8, 48, 48), np.uint8))
    queries = [*(stripes(rng, kind) for kind in [*kinds, 1]), stranger]
    return recognizer.evaluate(queries, [*labels, NAMES[0], "stranger"])


def page_of(evaluation, folder):
    write_report(evaluation, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_page_shows_the_figures_and_the_mistake(evaluation, tmp_path):
    page_of(evaluation, tmp_path)
    (mistake,) = evaluation.mistakes
    assert mistake.views and mistake.explanation
    text = check_report(tmp_path / "report.html", NAMES, 2 + len(mistake.views) + len(mistake.lookalike))
    assert f"{10 / 11:.1%}\naccuracy on whole sets" in text
    assert f"{evaluation.equal_error_rate:.1%}\nequal error rate" in text
    assert "5.0% asked" in text and str(evaluation.one_view.accuracy) in text
    assert "view 8 of Set 10" in text
    assert f"{NAMES[0]}\t{NAMES[1]}\t1 of 3" in text
    assert f"{NAMES[0]}, taken for {NAMES[1]}" in text
    assert all(f"{name.capitalize()}: {share:.1%}" in text for name, share in evaluation.baselines.items())
    assert "optimistic" not in text


def test_one_set_a_class_is_called_optimistic(rng, tmp_path):
    sets = [rng.normal(size=20) + 0.1 * rng.normal(size=(40, 20)) for _ in range(3)]
    page = page_of(Recognizer(features="precomputed").evaluate(sets, [1, 2, 3]), tmp_path)
    assert "optimistic" in page
    assert "Worst mistakes" not in page


def test_a_better_baseline_is_named(evaluation, tmp_path):
    baselines = {"mean pooling": 1.0, "nearest neighbour": evaluation.accuracy}
    assert "less accurate than mean pooling.<" in page_of(replace(evaluation, baselines=baselines), tmp_path)


def test_a_thousand_classes_make_a_short_page(evaluation, tmp_path):
    classes = list(range(1000))
    outcomes = [Outcome("set", label, (label + 1) % 1000, 0.5, True) for label in classes]
    confusions = [(outcome.truth, outcome.predicted, 1) for outcome in outcomes]
    page = page_of(replace(evaluation, classes=classes, outcomes=outcomes, confusions=confusions), tmp_path)
    assert len(re.findall("<td", page)) < 500
    assert "The first 50 of 1,000" in page
