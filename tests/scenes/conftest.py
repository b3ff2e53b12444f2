import numpy as np
import pytest
from toy_scenes import toy_scenes

from foveal import ScenePrior
from foveal.context import JointModel


@pytest.fixture(scope="package")
def train():
    return toy_scenes(400, 0)


@pytest.fixture(scope="package")
def unseen():
    return toy_scenes(300, 1)


@pytest.fixture(scope="package")
def prior(train):
    return ScenePrior(model=JointModel(n_steps=400)).fit(train)


@pytest.fixture(scope="package")
def paper_prior(train):
    return ScenePrior.paper().fit(train[:200])


@pytest.fixture(params=["prior", "paper_prior"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def street(prior, unseen):
    """A scene that clearly has a car."""
    return next(s for s in unseen if "car" in s.labels and prior.estimate(s.image).familiar)


@pytest.fixture(scope="package")
def meadow(prior):
    """A scene that clearly has none."""
    return next(s for s in toy_scenes(9, 2, town=False) if prior.estimate(s.image).familiar)


@pytest.fixture(scope="package")
def paint_detector():
    """Finds the toy cars by their colour, in an RGB array."""
    sv = pytest.importorskip("supervision")

    def detect(image):
        mask = (np.asarray(image) == (210, 30, 30)).all(axis=2)
        if not mask.any():
            return sv.Detections.empty()
        rows, columns = np.nonzero(mask)
        box = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
        return sv.Detections(
            box, mask[None], np.array([0.8]), np.array([2]), data={"class_name": np.array(["car"])}
        )

    return detect
