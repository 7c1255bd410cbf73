import io
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treec
from tests.support import shared
from tests.support.ir_models import EXTREMES, grown, random_ir
from tests.support.tables import HOSTILE, small_model
from treec import explain
from treec.errors import OptionError
from treec.explain.pictures.canvas import colour, text_width
from treec.explain.pictures.drawing import draw_tree
from treec.explain.pictures.layout import positions


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@given(st.lists(st.integers(0, 1000), max_size=60))
def test_layout_keeps_order_and_distance_and_centres_parents(draws):
    children, depths = {0: []}, [0]
    for node, draw_ in enumerate(draws, 1):
        children[node] = []
        children[draw_ % node].append(node)
        depths.append(depths[draw_ % node] + 1)
    places, level = positions(children), [0]
    assert min(places.values()) == pytest.approx(0)
    while level:
        assert all(places[b] - places[a] >= 1 - 1e-9 for a, b in pairwise(level))
        for node in level:
            if below := children[node]:
                assert places[node] == pytest.approx((places[below[0]] + places[below[-1]]) / 2)
        level = [child for node in level for child in children[node]]


def test_spss_credit_tree_shows_what_spss_shows():
    model = treec.load(shared("models/pmml/spss_chaid_credit/model.pmml")).to_ir()
    shown = texts(explain.svg(model))
    assert sum(text.startswith("Node ") for text in shown) == 34
    assert {"41.4%", "1,020", "2,464", "Edad", "Chi-square = 340.287"} <= set(shown)
    assert {"df = 4, adj. p = 2.8e-70", "≤ 25.7368", "(25.7368, 30.5409]"} <= set(shown)


@pytest.mark.parametrize(
    "model",
    [
        small_model(HOSTILE[:2], HOSTILE, ["a very long class name " * 9, "宽" * 40]),
        grown([0, 0], classes=300),
        *(random_ir(seed) for seed in range(4)),
    ],
)
@pytest.mark.parametrize("left_to_right", [False, True])
def test_no_text_overlaps_or_leaves_the_picture(model, left_to_right):
    canvas = draw_tree(model, left_to_right=left_to_right)
    extents = []
    for label in canvas.texts:
        width = text_width(label.text, label.size, label.bold)
        left = label.x - width * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
        assert 0 <= left <= canvas.width - width and label.size <= label.y <= canvas.height
        extents.append((left, left + width, label.y - label.size, label.y))
    for a, b in combinations(extents, 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]


def test_hostile_names_stay_text():
    svg = explain.svg(small_model(HOSTILE[:2], HOSTILE[2:], HOSTILE[3:5]))
    tags = {element.tag.split("}")[1] for element in ElementTree.fromstring(svg).iter()}
    assert tags <= {"svg", "g", "rect", "line", "text", "title"}
    assert "<script>alert(1)</script>" in "".join(texts(svg))


def test_png_is_the_same_picture():
    from matplotlib.colors import to_rgb
    from matplotlib.image import imread

    model = small_model(HOSTILE[3:5])
    canvas = draw_tree(model)
    image = imread(io.BytesIO(explain.png(model)))
    assert image.shape[:2] == pytest.approx((2 * canvas.height, 2 * canvas.width), abs=1)
    bars = [box for box in canvas.rectangles if box.fill in (colour(0), colour(1))]
    assert len(bars) == 24
    for x, y, width, height, fill, _ in bars:
        middle = image[round(2 * y + height), round(2 * x + width), :3]
        np.testing.assert_allclose(middle, to_rgb(fill), atol=0.01)


def test_a_large_tree_is_cut_to_fit_and_says_so():
    assert "Shown to depth 20 of 2000." in texts(explain.svg(EXTREMES["depth 2,000"]()))
    wide = grown([(split - 1) // 2 for split in range(1, 4095)])
    assert "Shown to depth 6 of 12." in texts(explain.svg(wide))
    with pytest.raises(OptionError, match="up to 5,000 nodes, not 8,191"):
        explain.svg(wide, max_depth=12)
    with pytest.raises(OptionError, match="too large for a PNG"):
        explain.png(wide, max_depth=9)
