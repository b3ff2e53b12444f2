"""Small scenes with a known rule: cars stand just under the horizon of towns, and every scene has a sun."""

import numpy as np

from foveal.io.scenes import Scene

WIDTH, HEIGHT = 160, 128


def toy_scene(rng, town=None, car=None):
    town = rng.random() < 0.5 if town is None else town
    car = town and rng.random() < 0.85 if car is None else car
    horizon = int(rng.integers(30, 95))
    coarse = rng.normal(0, 14, (HEIGHT // 16, WIDTH // 16, 3))
    pixels = coarse.repeat(16, 0).repeat(16, 1) + rng.normal(0, 4, (HEIGHT, WIDTH, 1))
    pixels[:horizon] += (120, 150, 200)
    pixels[horizon:] += (110, 110, 110) if town else (70, 140, 70)
    for x in rng.integers(WIDTH, size=rng.integers(4, 12) * town):
        pixels[horizon - rng.integers(10, 28) : horizon, x : x + 4] = 60
    x = int(rng.integers(WIDTH - 10))
    pixels[4:14, x : x + 10] = (250, 240, 80)
    labels, boxes = ["sun"], [(x, 4, x + 10, 14)]
    if car:
        width = horizon // 4  # The lower, the nearer.
        x, y = int(rng.integers(WIDTH - width)), horizon + 4
        pixels[y : y + width // 2, x : x + width] = (210, 30, 30)
        labels.append("car")
        boxes.append((x, y, x + width, y + width // 2))
    return Scene(pixels.clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT), tuple(labels), np.array(boxes))


def toy_scenes(n, seed, **rule):
    rng = np.random.default_rng(seed)
    return [toy_scene(rng, **rule) for _ in range(n)]
