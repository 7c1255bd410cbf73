"""Windows of samples that are built to break the arithmetic of window features."""

import numpy as np

from treec.ir import Array
from treec.ir.window import BANDS, SAMPLE_TYPE, Window

NOISE_FACTOR, NOISE_INCREMENT = 1664525, 1013904223  # a linear congruential generator's
_LOWEST, _HIGHEST = np.iinfo(SAMPLE_TYPE).min, np.iinfo(SAMPLE_TYPE).max


def noise_window(window: Window) -> Array:
    """Samples of all sizes, which the self-test makes again on the chip without a table."""
    state, values = 0, []
    for _ in range(window.length * len(window.channels)):
        state = (state * NOISE_FACTOR + NOISE_INCREMENT) % 2**32
        values.append((state >> 16) + _LOWEST)
    return np.array(values, SAMPLE_TYPE).reshape(window.shape)


def witness_windows(window: Window, count: int) -> Array:
    """The extremes of every sum, and then `count` windows of waves and noise of every size."""
    random, time = np.random.default_rng(0), np.arange(window.length)[:, None]
    is_odd = np.arange(len(window.channels)) % 2
    halves = [2 ** (level - 1) for level in BANDS.values()] + [window.length // 2, window.length]
    patterns = [time // half % 2 for half in halves] + [time == 0, time == window.length - 1]
    extremes = [
        np.where(pattern ^ flipped, high, low)
        for pattern in patterns
        for flipped in (0 * is_odd, is_odd, 1 + 0 * is_odd)
        for low, high in ((_LOWEST, _HIGHEST), (-1, 0))
    ]

    # Channels that are a quarter of a period apart trace the largest area.
    square = (time // window.area_stride + is_odd) // 2 % 2
    extremes += [np.where(turn, _HIGHEST, _LOWEST) for turn in (square, square[::-1])]

    def sizes() -> Array:
        return np.asarray(2 ** random.uniform(-1, 15, (count, 1, len(window.channels))))

    periods, phases = 2 ** random.uniform(1, 8, (count, 1, 1)), sizes()
    waves = sizes() * (
        np.sin(2 * np.pi * time / periods + phases) + random.normal(size=phases.shape)
    )
    waves += np.sqrt(sizes()) * random.normal(size=waves.shape)
    return np.concatenate([extremes, waves.clip(_LOWEST, _HIGHEST)]).astype(SAMPLE_TYPE)


def witness_readings(window: Window) -> Array:
    """Instants x channels: readings at and beside the halves and limits that rounding meets."""
    scaled = np.array([0, 0.5, 1, 1.5, 2.5, 1000.5, _HIGHEST - 0.5, _HIGHEST + 0.5, 1e6])
    scales = [channel.scale for channel in window.channels]
    readings = (np.append(scaled, -scaled)[:, None] / scales).astype(np.float32)
    return np.concatenate([readings, *(np.nextafter(readings, end) for end in (-np.inf, np.inf))])
