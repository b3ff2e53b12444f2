import copy
import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from turntables import TAUGHT, clip, flat, subspace_sets, trained, training

import foveal
from foveal import FovealError, Recognizer
from foveal.features import Pixels
from foveal.io.files import UnreadableFile
from foveal.io.videos import write_video
from foveal.subspace import (
    KernelMutualSubspaceClassifier,
    LocalSubspaceClassifier,
    MutualSubspaceClassifier,
    PerView,
    Whitening,
)


def as_folder(frames, folder):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"view{number}.png", compress_level=1)
    return folder


def test_a_match_describes_the_query():
    match = trained().identify(clip("gear", 9, 5))
    labels, scores = zip(*match.ranking, strict=True)
    assert (match.label, match.n_views, type(match.label)) == ("gear", 16, str)
    assert 0.8 < match.confidence < 1
    assert sorted(labels) == TAUGHT
    assert list(scores) == sorted(scores, reverse=True)
    assert trained().similarity([clip("gear", 9, 5)])[0] == pytest.approx(
        [dict(match.ranking)[c] for c in TAUGHT]
    )


def test_every_form_of_a_set_gives_the_same_scores(tmp_path):
    frames = clip("mug", 9, 5)
    folder = as_folder(frames, tmp_path / "mug")
    forms = [
        list(frames),
        iter(frames),
        [Image.fromarray(frame) for frame in frames],
        frames / 255,
        folder,
        str(folder),
        [folder / f"view{number}.png" for number in range(16)],
    ]
    expected = trained().similarity([frames])
    assert trained().similarity(forms) == pytest.approx(np.repeat(expected, len(forms), axis=0), abs=1e-5)
    assert trained().similarity([frames[..., ::-1].copy()], channel_order="bgr") == pytest.approx(
        expected, abs=1e-5
    )
    write_video(tmp_path / "mug.mp4", frames)
    assert trained().identify(tmp_path / "mug.mp4").label == "mug"


def test_long_sets_keep_their_order_and_ignore_the_number_of_threads():
    frames = clip("bolt", "white", n=70)
    vectors = Recognizer(n_jobs=1).embed(frames)
    assert np.array_equal(vectors, Recognizer(n_jobs=2).embed(frames))
    plain = Recognizer(features=Pixels(8))
    assert plain.embed(frames)[33] == pytest.approx(plain.embed(frames[33])[0])


def test_embedding_first_names_the_same_object():
    sets, labels = training()
    query = clip("bolt", 9, 5)
    embed = Recognizer().embed
    recognizer = Recognizer(features="precomputed").fit([embed(views) for views in sets], labels)
    assert recognizer.identify(embed(query)).label == "bolt"


def test_paper_preset_is_the_plain_ensemble_on_plain_pixels():
    sets = [clip(name, "black")[:, :, 32:224] for name in TAUGHT]
    query = clip("mug", "black", 3)[:10, :, 32:224]
    ensemble = LocalSubspaceClassifier().fit([Pixels().transform(views) for views in sets], TAUGHT)
    expected = ensemble.similarity([Pixels().transform(query)])
    assert Recognizer.paper().fit(sets, TAUGHT).similarity([query]) == pytest.approx(expected, abs=1e-5)


def test_paper_overrides_reach_the_recognizer_and_its_ensemble():
    recognizer = Recognizer.paper(n_corrections=0, max_views=9)
    assert (recognizer.classifier.n_corrections, recognizer.max_views) == (0, 9)


def test_copies_of_a_view_score_as_one():
    view = clip("gear", 2, 1)[3]
    one, five = trained().identify(view), trained().identify([view] * 5)
    assert dict(five.ranking) == pytest.approx(dict(one.ranking), abs=1e-4)
    assert (five.label, five.confidence) == (one.label, pytest.approx(one.confidence, abs=1e-3))


@pytest.mark.parametrize("n_views", [1, 2, 3])
def test_a_few_views_a_class_are_enough(n_views):
    recognizer = Recognizer().fit([clip(name, "white")[:15:5][:n_views] for name in TAUGHT], TAUGHT)
    matches = [recognizer.identify(clip(name, "white", 3)) for name in TAUGHT]
    assert [match.label for match in matches] == TAUGHT


def test_grey_views_train_and_answer():
    def grey(frames):
        return frames.mean(axis=3).astype(np.uint8)

    sets, labels = training()
    recognizer = Recognizer().fit(map(grey, sets), labels)
    assert recognizer.predict([grey(clip(name, 9, 5)) for name in TAUGHT]).tolist() == TAUGHT


def test_labels_keep_their_type(tmp_path):
    sets = subspace_sets(3)
    Recognizer("precomputed").fit(sets[:, 0], [10, 2, 7]).save(tmp_path / "m")
    match = foveal.load(tmp_path / "m").identify(sets[1, 1])
    assert (match.label, type(match.label), type(match.ranking[1][0])) == (2, int, int)


@pytest.mark.parametrize(
    "classifier",
    [
        None,
        KernelMutualSubspaceClassifier(),
        make_pipeline(Whitening(), MutualSubspaceClassifier(pool="set")),
    ],
)
def test_a_saved_model_answers_exactly_as_before(classifier, tmp_path):
    recognizer = trained() if classifier is None else Recognizer("gabor", classifier).fit(*training())
    recognizer.save(tmp_path / "m")
    for twin in (foveal.load(tmp_path / "m"), pickle.loads(pickle.dumps(recognizer))):
        for query in (clip("mug", 9, 5), clip("nut", 1)[0]):
            assert twin.identify(query) == recognizer.identify(query)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (
            {"classifier": make_pipeline(PerView(StandardScaler()), MutualSubspaceClassifier())},
            "StandardScaler",
        ),
        ({"crop": lambda image: image[10:]}, "crop"),
    ],
)
def test_code_works_in_memory_but_is_not_saved(settings, named, tmp_path):
    recognizer = Recognizer("gabor", **settings).fit([clip(name, "white") for name in TAUGHT], TAUGHT)
    assert recognizer.predict([clip("gear", "white")]) == ["gear"]
    with pytest.raises(FovealError, match=named):
        recognizer.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_it_is_a_scikit_learn_classifier():
    sets, labels = flat(subspace_sets(4))
    recognizer = Recognizer("precomputed", MutualSubspaceClassifier())
    search = GridSearchCV(recognizer, {"classifier__n_components": [1, 4]}, cv=3).fit(sets, labels)
    assert search.best_score_ == 1
    assert np.array_equal(
        clone(search.best_estimator_).fit(sets, labels).similarity(sets), search.decision_function(sets)
    )


def test_only_a_bounded_sample_is_kept():
    recognizer = Recognizer("precomputed", max_views=20).fit(*flat(subspace_sets(2, n_views=50)))
    assert recognizer.describe()["learned from"] == "40 views in 6 sets"


def test_training_does_not_keep_the_callers_arrays():
    sets = subspace_sets(3, n_sets=1)
    query = sets[0, 0].copy()
    recognizer = Recognizer("precomputed").fit(*flat(sets))
    sets[...] = 1
    assert recognizer.forget(2).predict([query]) == [0]


@pytest.mark.parametrize("use", ["identify", "predict", "forget", "save", "stream"])
def test_use_before_training_is_refused(use):
    with pytest.raises(NotFittedError) as error:
        getattr(Recognizer(), use)([clip("mug")])
    assert isinstance(error.value, FovealError)


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        (np.zeros((3, 40, 40, 3), np.uint8), "Set 1 is all black"),
        ([], "Set 1: The set has no views"),
        (np.full((40, 40), np.nan), "Set 1: The image contains NaN"),
        (None, "Set 1: A view set is"),
        ("nowhere", "Cannot read nowhere"),
    ],
)
def test_a_bad_set_is_named_and_spoils_nothing(views, cause):
    recognizer = copy.copy(trained())
    for use in (lambda sets: recognizer.fit(sets, ["a", "b"]), recognizer.predict):
        with pytest.raises(FovealError, match=cause):
            use([clip("mug"), views])
    assert recognizer.identify(clip("mug", 9, 5)) == trained().identify(clip("mug", 9, 5))


@pytest.mark.parametrize(
    ("settings", "sets", "cause"),
    [
        ({"features": "sift"}, None, "features must be"),
        ({"classifier": "msm"}, None, "classifier must be"),
        ({"features": Pixels}, None, "features must be"),
        ({"classifier": SVC()}, None, "classifier must be"),
        ({"crop": (0.1, 0.1, 0.9, 0.9)}, None, "in pixels"),
        ({"false_reject_rate": 5}, None, "false_reject_rate"),
        ({"n_jobs": 0}, None, "n_jobs"),
        ({"crop": (1, 2, 3)}, None, "four finite numbers"),
        ({"crop": (300, 0, 400, 90)}, None, "holds nothing of a 256×192 image"),
        ({"crop": lambda image: None}, None, "crop finds nothing"),
        ({}, "parts", "read_objects"),
        ({"features": "precomputed"}, ["clip.mp4"], "cannot look at images"),
    ],
)
def test_bad_settings_are_explained(settings, sets, cause):
    with pytest.raises(FovealError, match=cause):
        Recognizer(**settings).fit(sets or [clip("mug")], ["mug"])


def test_vectors_of_another_length_are_refused():
    recognizer = Recognizer("precomputed").fit(*flat(subspace_sets(2)))
    with pytest.raises(FovealError, match="Set 0 has 7 features a view, but 60"):
        recognizer.identify(np.ones((3, 7)))
    with pytest.raises(FovealError, match="huge values"):
        recognizer.identify(np.full((3, 60), 1e60))


def test_a_corrupt_view_stops_training_unless_it_is_skipped(tmp_path):
    folders = [as_folder(clip(name, "white"), tmp_path / name) for name in TAUGHT[:2]]
    (folders[1] / "view3.png").write_bytes(b"\x89PNG\r\n\x1a\n broken")
    with pytest.raises(UnreadableFile, match=r"view3\.png"):
        Recognizer("gabor").fit(folders, TAUGHT[:2])
    errors = []
    recognizer = Recognizer("gabor").fit(folders, TAUGHT[:2], on_error=errors.append)
    assert [error.path.name for error in errors] == ["view3.png"]
    assert recognizer.describe()["learned from"] == "31 views in 2 sets"
    with pytest.raises(FovealError, match="No view of lost could be read"):
        Recognizer().fit([folders[0], tmp_path / "gone"], ["bolt", "lost"], on_error=errors.append)


def test_held_out_objects_of_eth80_are_named(data, tmp_path):
    sets, labels = foveal.read_objects(data / "eth80")
    taught = [i for i in range(80) if i % 10 in (1, 2, 3, 4)]
    recognizer = Recognizer().fit([sets[i] for i in taught], [labels[i] for i in taught])
    assert recognizer.score(sets[::10], labels[::10]) == 1
    write_video(tmp_path / "cup.mp4", sets[30].images)
    assert recognizer.identify(tmp_path / "cup.mp4").label == "cup"
