"""Models that earlier releases saved must open, and answer as they did. A recognizer of format 1 is
fitted again, so it keeps its labels and not its scores.

`fixtures/format-N` holds a small model of each kind, trained on the demo's drawings, with their inputs and
outputs. To add the folder of a new format: python tests/test_saved_models.py
"""

import json
import operator
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

import foveal
from foveal.context import PaperModel
from foveal.features import Appearance, Gist, Network
from foveal.io.images import read_image
from foveal.io.model_file import FORMAT_VERSION
from foveal.numerics.resize import resize

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = ["objects", "objects-paper", "scenes", "scenes-paper"]


def outputs(model, folder):
    if isinstance(model, foveal.Recognizer):
        views = np.split(np.asarray(Image.open(folder / "views.png")), 6)
        matches = [model.identify(query) for query in (views, views[0])]
        return {
            "names": [[match.label, *dict(match.ranking)] for match in matches],
            "numbers": [n for match in matches for n in (match.confidence, *dict(match.ranking).values())],
        }
    street = read_image(folder / "street.png")
    if isinstance(model.model, PaperModel):  # Format 1 reduced a PNG in one step, and a JPEG in two.
        street = street._replace(pixels=resize(street.pixels, 32, 32))
    car = model.estimate(street)["car"]
    place = np.divide([*car.center, *car.spread], 100)
    return {
        "names": model.gate(recall=0.8, tile=40).regions(street).tolist(),
        "numbers": [car.presence, *place.tolist(), *car.heatmap.max(axis=1).tolist()],
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_answers_as_it_did(version, name, tmp_path):
    folder = FIXTURES / f"format-{version}"
    expected = json.loads((folder / "outputs.json").read_text())[name]
    foveal.load(folder / f"{name}.foveal").save(tmp_path / "again")
    for path in (folder / f"{name}.foveal", tmp_path / "again"):
        found = outputs(foveal.load(path), folder)
        if (version, name[:7]) == (1, "objects"):
            assert found["names"][0][:2] == expected["names"][0][:2]
            continue
        assert found["names"] == expected["names"]
        assert found["numbers"] == pytest.approx(expected["numbers"], abs=5e-3)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_recognizer_can_still_learn(version):
    folder = FIXTURES / f"format-{version}"
    recognizer = foveal.load(folder / "objects.foveal").forget("bolt").enroll(folder / "street.png", "street")
    views = np.split(np.asarray(Image.open(folder / "views.png")), 6)
    assert recognizer.predict([views, folder / "street.png"]).tolist() == ["gear", "street"]


@pytest.mark.parametrize("name", ["objects-cluttered", "objects-background", "objects-backbone"])
def test_a_migrated_recognizer_names_single_views_as_well_as_it_did(name, tmp_path, monkeypatch):
    """The first two need the benches and the empty scene that they stored."""
    if name == "objects-backbone":
        pytest.importorskip("transformers")
    monkeypatch.chdir(FIXTURES / "format-1")  # The backbone's folder is named relative to it.
    truth, answers = json.loads(Path("single-views.json").read_text())[name].values()
    views = np.split(np.asarray(Image.open(f"{name}.png")), len(truth))
    foveal.load(f"{name}.foveal").save(tmp_path / "again")
    for path in (f"{name}.foveal", tmp_path / "again"):
        recognizer = foveal.load(path)
        found = [recognizer.identify(view).label for view in views]
        assert sum(map(operator.eq, found, truth)) >= sum(map(operator.eq, answers, truth))
    recognizer.forget("bolt").enroll("street.png", "street")
    assert recognizer.predict([views[2], "street.png"]).tolist() == ["gear", "street"]


@pytest.mark.parametrize(("name", "features"), [("objects", Appearance), ("scenes", Gist)])
def test_a_clone_of_a_migrated_model_keeps_the_gabor_features(name, features):
    assert type(clone(foveal.load(FIXTURES / "format-1" / f"{name}.foveal")).features) is features


def write_fixtures(folder):
    import tempfile

    from tiny_network import save_tiny_network
    from turntables import clip

    from foveal.context import JointModel
    from foveal.demo.streets import write_data

    folder.mkdir()  # Fails rather than replace the fixtures of a released format.
    names = ["bolt", "bottle", "gear"]
    sets = [clip(name, on, n=6)[:, ::2, ::2] for on, name in enumerate(names)]
    Image.fromarray(np.vstack(clip("gear", 9, 5, n=6)[:, ::2, ::2])).save(folder / "views.png", optimize=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_data(Path(scratch))
        scenes = foveal.read_scenes(Path(scratch) / "unseen")
        street = next(scene for scene in scenes[100:] if "car" in scene.labels)
        Image.open(street.image).reduce(2).save(folder / "street.png", optimize=True)
        tiny = Network(96, save_tiny_network(Path(scratch))).resolved()
        models = [
            foveal.Recognizer(tiny).fit(sets, names),
            foveal.Recognizer.paper().fit(sets, names),
            foveal.ScenePrior("car", tiny, JointModel(n_components=16, n_landmarks=32)).fit(scenes[:80]),
            foveal.ScenePrior.paper(
                classes="car", features=Gist.paper().set_params(size=32, cells=8, grids=(8,))
            ).fit(scenes[:80]),
        ]
    for name, model in zip(MODELS, models, strict=True):
        model.save(folder / f"{name}.foveal")
    recorded = {name: outputs(model, folder) for name, model in zip(MODELS, models, strict=True)}
    (folder / "outputs.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    write_fixtures(FIXTURES / f"format-{FORMAT_VERSION}")
