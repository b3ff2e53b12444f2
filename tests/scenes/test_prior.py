from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from toy_scenes import HEIGHT, WIDTH, toy_scenes

import foveal
from foveal import FovealError, ScenePrior
from foveal.context import JointModel, MixtureLocator, MixturePresence, PaperModel
from foveal.features import Backbone, Gist, Pixels
from foveal.io.videos import read_frames, write_video
from foveal.scenes import sample

QUICK = JointModel(n_steps=40)
NOISE = np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8)
STRANGE = {
    "black": np.zeros((64, 64, 3), np.uint8),
    "white": np.full((300, 20), 255, np.uint8),
    "one pixel": np.full((1, 1, 3), (255, 0, 255), np.uint8),
    "noise": NOISE,
}


def numbers(estimates):
    parts = [(e.presence, e.center, e.spread, e.heatmap, e.location_density) for e in estimates.values()]
    return np.concatenate([np.ravel(part) for row in parts for part in row])


def test_tells_presence_and_height_in_new_scenes(either, unseen):
    found = [
        (scene, estimates["car"])
        for scene, (_, estimates) in zip(unseen, either.scan(s.image for s in unseen), strict=True)
    ]
    assert np.mean([(car.presence > 0.5) == ("car" in scene.labels) for scene, car in found]) > 0.85
    truth, said = np.array(
        [(s.extent("car").center[1], car.center[1]) for s, car in found if "car" in s.labels]
    ).T
    assert np.sqrt(np.mean((said - truth) ** 2)) < 0.5 * truth.std()


def test_the_heatmap_is_calibrated_and_peaks_on_the_object(prior, unseen):
    heat = np.array([estimates["car"].heatmap for _, estimates in prior.scan([s.image for s in unseen])])
    truth = np.array([scene.cells("car") for scene in unseen])
    assert heat.sum() == pytest.approx(truth.sum(), rel=0.15)
    assert truth[heat > 0.7].mean() > 0.7
    assert (
        np.mean([cells.flat[one.argmax()] for one, cells in zip(heat, truth, strict=True) if cells.any()])
        > 0.9
    )


def test_a_class_in_every_image_is_certain_and_still_placed(prior, paper_prior, unseen):
    suns = [prior.estimate(scene.image)["sun"] for scene in unseen[:30]]
    assert min(sun.presence for sun in suns) > 0.99
    assert (
        np.median([np.abs(sun.center - s.extent("sun").center) for sun, s in zip(suns, unseen, strict=False)])
        < 4
    )
    sun = paper_prior.estimate(unseen[0].image)["sun"]
    assert sun.presence > 0.99 and sun.center[1] == pytest.approx(9, abs=1)


def test_objects_lower_down_are_expected_to_be_larger(prior):
    scenes = sorted(toy_scenes(20, 3, town=True, car=True), key=lambda scene: scene.boxes[1, 1])
    for scene in scenes[1], scenes[-2]:
        size = prior.estimate(scene.image)["car"].size_at(*scene.extent("car").center)
        np.testing.assert_allclose(size, scene.boxes[1, 2:] - scene.boxes[1, :2], rtol=0.3)


@pytest.mark.parametrize("image", STRANGE.values(), ids=STRANGE)
def test_strange_images_give_finite_values(either, image):
    estimates = either.estimate(image)
    assert np.isfinite(numbers(estimates)).all()
    car = estimates["car"]
    assert car.location_density.sum() == pytest.approx(1)
    assert 0 <= car.heatmap.min() <= car.heatmap.max() <= car.presence <= 1
    assert 0 <= car.center[0] <= image.shape[1] and 0 <= car.center[1] <= image.shape[0]


def test_an_unfamiliar_image_gets_the_base_rate_and_the_fixed_map(prior, train):
    estimates = prior.estimate(NOISE)
    assert not estimates.familiar
    assert estimates["car"].presence == pytest.approx(np.mean(["car" in s.labels for s in train]), abs=0.01)
    fixed = np.mean([scene.cells("car") for scene in train], axis=0)
    assert np.corrcoef(estimates["car"].heatmap.ravel(), fixed.ravel())[0, 1] > 0.9


def test_labels_that_the_image_says_nothing_about_leave_the_base_rate(train, unseen, rng):
    box = np.array([[20, 100, 50, 120]])
    scenes = [
        replace(s, labels=("ghost",) * k, boxes=box[:k]) for s in train for k in [int(rng.random() < 0.3)]
    ]
    prior = ScenePrior(features="gabor", model=QUICK).fit(scenes)
    presence = [prior.estimate(scene.image)["ghost"].presence for scene in unseen[:50]]
    assert np.abs(np.subtract(presence, 0.3)).mean() < 0.08


def test_every_kind_of_image_gives_the_same_estimate(prior, street, tmp_path):
    expected = numbers(prior.estimate(street.image))
    Image.fromarray(street.image).save(tmp_path / "street.png")
    for image in tmp_path / "street.png", str(tmp_path / "street.png"), Image.fromarray(street.image):
        np.testing.assert_array_equal(numbers(prior.estimate(image)), expected)
    swapped = street.image[..., ::-1].copy()
    np.testing.assert_allclose(numbers(prior.estimate(swapped, channel_order="bgr")), expected, atol=1e-4)
    assert not np.allclose(numbers(prior.estimate(swapped)), expected, atol=0.1)


@pytest.mark.parametrize("name", ["large.jpg", "large.mp4"])
def test_a_large_file_and_its_pixels_get_the_same_estimate(either, street, tmp_path, name):
    large, path = Image.fromarray(street.image).resize((1600, 1280)), tmp_path / name
    if name == "large.jpg":
        large.save(path)
        pixels = np.asarray(Image.open(path))
    else:
        write_video(path, [large])
        pixels = next(read_frames(path)).picture.pixels
    np.testing.assert_array_equal(numbers(next(either.scan(path))[1]), numbers(either.estimate(pixels)))


@pytest.mark.parametrize("size", [(640, 64), (64, 640), (40_000, 3)])
def test_a_map_keeps_the_pictures_proportions(prior, size):
    car = prior.estimate(np.zeros(size[::-1], np.uint8))["car"]
    assert car.heatmap.shape == (16, 16) and car.map.size < 20_000
    assert min(size) < 64 or car.stride[0] == pytest.approx(car.stride[1], rel=0.15)


def test_a_bounded_sample_keeps_a_rare_class_and_its_base_rate(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_SCENES", 60)
    scenes = toy_scenes(30, 3, town=True, car=True) + toy_scenes(270, 4, town=False)
    prior = ScenePrior("car", "gabor", QUICK).fit(scenes)
    assert prior.counts_ == [30] and "60 images" in prior.describe()["trained on"]
    assert prior.estimate(NOISE)["car"].presence == pytest.approx(0.1, abs=0.01)
    assert len(prior.audit(scenes).missing) == 300


def test_a_sample_of_large_pictures_keeps_enough_of_each_class(monkeypatch, train):
    monkeypatch.setattr(sample, "_USUAL_BYTES", 1)
    monkeypatch.setattr(sample, "_WINDOW", 6)
    scenes = [replace(s, labels=s.labels[:1], boxes=s.boxes[:1]) for s in train[:100]] + train[100:112]
    prior = ScenePrior(model=QUICK).fit(scenes)
    n_cars = sum("car" in scene.labels for scene in scenes)
    assert prior.counts_[0] == n_cars and f"{60 + n_cars} images" in prior.describe()["trained on"]


def test_of_large_pictures_a_part_is_learned_and_the_whole_is_judged(monkeypatch, train):
    monkeypatch.setattr(sample, "_WINDOW", 11)
    evaluation = ScenePrior("car", model=JointModel(n_steps=150)).evaluate(train[:60], tile=32)
    assert evaluation.n_images == 60 and evaluation["car"].tiles.at(0.9)[0] < 0.15


def test_coordinates_are_pixels_of_the_full_image(prior, street):
    small, large = (
        prior.estimate(image)["car"] for image in (street.image, street.image.repeat(3, 0).repeat(3, 1))
    )
    np.testing.assert_allclose(
        large.center + large.spread, np.multiply(small.center + small.spread, 3), rtol=0.05
    )


def test_a_scan_agrees_with_single_estimates_even_if_the_buffer_is_reused(either, unseen):
    def camera():
        buffer = np.empty((128, 128, 3), np.uint8)
        for scene in unseen[:40]:
            buffer[:] = scene.image[:, :128]
            yield buffer

    scanned = list(either.scan(camera()))
    assert [origin.source for origin, _ in scanned] == list(range(40))
    for scene, (_, estimates) in zip(unseen, scanned, strict=False):
        np.testing.assert_allclose(
            numbers(estimates), numbers(either.estimate(scene.image[:, :128])), atol=0.02
        )


def test_a_scan_does_not_run_ahead_of_its_reader(prior, street):
    frames = iter([street.image] * 5000)
    next(clone_with(prior, n_jobs=2).scan(frames))
    assert len(list(frames)) > 4500


def clone_with(prior, **settings):
    twin = ScenePrior()
    vars(twin).update(vars(prior), **settings)
    return twin


def test_a_scan_reads_folders_and_videos_and_reports_bad_files(prior, unseen, tmp_path):
    Image.fromarray(unseen[0].image).save(tmp_path / "a.png")
    (tmp_path / "b.jpg").write_bytes(b"not a picture")
    write_video(tmp_path / "c.mp4", [scene.image for scene in unseen[:3]])
    errors = []
    found = list(prior.scan(tmp_path, on_error=errors.append))
    assert [(o.source.name, o.frame) for o, _ in found] == [
        ("a.png", None),
        *(("c.mp4", k) for k in range(3)),
    ]
    assert {estimates.size for _, estimates in found} == {(WIDTH, HEIGHT)}
    assert len(errors) == 1 and "b.jpg" in str(errors[0])
    with pytest.raises(FovealError, match=r"b\.jpg"):
        list(prior.scan(tmp_path))


def test_training_can_leave_out_unreadable_images(train, tmp_path):
    scenes, errors, counts = [replace(train[0], image=tmp_path / "gone.jpg"), *train[:40]], [], []
    with pytest.raises(FovealError, match=r"gone\.jpg"):
        ScenePrior(model=QUICK).fit(scenes)
    prior = ScenePrior("sun", model=QUICK).fit(scenes, on_error=errors.append, progress=counts.append)
    assert (prior.counts_, len(errors), sum(counts)) == ([40], 1, 41)


def test_training_repeats_exactly_on_any_number_of_threads(train, street):
    first = ScenePrior("car", model=QUICK, n_jobs=1)
    twins = first, clone(first).set_params(n_jobs=3), clone(first).set_params(random_state=1)
    one, same, other = (numbers(twin.fit(train[:90]).estimate(street.image)) for twin in twins)
    np.testing.assert_array_equal(one, same)
    assert not np.array_equal(one, other)
    assert not hasattr(QUICK, "networks_")


def test_a_saved_prior_gives_the_same_estimates_and_gates(either, unseen, tmp_path):
    either.save(tmp_path / "prior.foveal")
    loaded = foveal.load(tmp_path / "prior.foveal")
    assert loaded.describe() == either.describe()
    for scene in unseen[:8]:
        np.testing.assert_allclose(
            numbers(loaded.estimate(scene.image)), numbers(either.estimate(scene.image)), atol=1e-4
        )
        np.testing.assert_array_equal(
            *(p.gate("car", 0.9, tile=48).regions(scene.image) for p in (loaded, either))
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"features": "gabor", "model": QUICK},
        {"features": Pixels(), "model": QUICK},
        {"features": Gist(size=64, cells=8, grids=(4,), color_energy=True), "model": QUICK},
        {"model": PaperModel(MixturePresence(2), MixtureLocator(2))},
    ],
)
def test_other_features_and_models_train_and_save(settings, train, street, meadow, tmp_path):
    ScenePrior("car", **settings).fit(train[:150]).save(tmp_path / "prior.foveal")
    prior = foveal.load(tmp_path / "prior.foveal")
    assert prior.estimate(street.image)["car"].presence > prior.estimate(meadow.image)["car"].presence + 0.3


def test_a_backbone_describes_the_scene_and_is_pinned_by_its_weights(train, street, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(tmp_path / "tiny")
    prior = ScenePrior("car", Backbone(str(tmp_path / "tiny"), 28), QUICK).fit(train[:60])
    prior.save(tmp_path / "prior.foveal")
    loaded = foveal.load(tmp_path / "prior.foveal")
    assert len(loaded.learned_.projection.mean) == 48 and loaded.describer_.features.weights
    np.testing.assert_allclose(*(numbers(p.estimate(street.image)) for p in (loaded, prior)), atol=1e-4)


@pytest.mark.parametrize("make", [lambda: ScenePrior(model=QUICK), ScenePrior.paper])
@pytest.mark.parametrize("images", ["three", "identical", "black"])
def test_the_least_data_trains_and_gates_nothing(make, images, street, meadow):
    scenes = toy_scenes(3, 4, town=True, car=True) + toy_scenes(1, 5, town=False)
    if images != "three":
        scenes = [
            replace(scene, image=STRANGE["black"] if images == "black" else street.image) for scene in scenes
        ]
    prior = make().fit(scenes)
    assert np.isfinite(numbers(prior.estimate(street.image))).all()
    assert prior.gate("car").keep(meadow.image)


def test_an_unknown_class_lists_the_known_ones(prior, train, street):
    for call in (
        lambda: ScenePrior("bus").fit(train),
        lambda: prior.gate("bus"),
        lambda: prior.estimate(street.image)["bus"],
    ):
        with pytest.raises(FovealError, match="'car', 'sun'"):
            call()


def test_a_rare_class_is_refused_if_asked_for_and_otherwise_left_out(train, caplog):
    scenes = [replace(train[0], labels=("yeti",), boxes=[[1, 1, 9, 9]]), *train[1:40]]
    with pytest.raises(FovealError, match=r"at least 3 images.*'yeti' \(in 1\)"):
        ScenePrior(["car", "yeti"]).fit(scenes)
    assert ScenePrior(model=QUICK).fit(scenes).classes_ == ["car", "sun"]
    assert "yeti" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: ScenePrior().fit([]), "no scenes"),
        (lambda s: ScenePrior().fit("streets/"), "read_scenes"),
        (lambda s: ScenePrior().fit([replace(one, labels=(), boxes=[]) for one in s]), "nothing to learn"),
        (lambda s: ScenePrior().fit(s, groups=[1, 2]), "2 groups"),
        (lambda s: ScenePrior(n_folds=1).fit(s), "n_folds"),
        (lambda s: ScenePrior(features="gist").fit(s), "features must be"),
        (lambda s: ScenePrior(model="svm").fit(s), "model must be"),
        (lambda s: ScenePrior(model=JointModel(n_steps=0)).fit(s), "n_steps"),
    ],
)
def test_mistakes_are_explained(call, message, train):
    with pytest.raises(FovealError, match=message):
        call(train[:20])


def test_use_before_fit_is_explained(street, tmp_path):
    prior = ScenePrior()
    for call, argument in (
        (prior.estimate, street.image),
        (prior.scan, []),
        (prior.gate, "car"),
        (prior.save, tmp_path / "m"),
    ):
        with pytest.raises(NotFittedError) as caught:
            call(argument)
        assert isinstance(caught.value, FovealError)
