import pytest

from tests.support.ensembles import close_ensemble
from tests.support.ir_models import grown, random_ir
from treec.codegen.choice import candidates, choose_backend
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.errors import OptionError

TREE, FOREST = grown([0, 0]), close_ensemble("pure forest")
BLENDING = next(m for seed in range(9) if (m := random_ir(seed, blends=True)).blends)


@pytest.mark.parametrize(
    ("model", "choices", "backend"),
    [
        (TREE, {}, "branches"),
        (TREE, {"optimize": "size"}, "tables"),
        (TREE, {"layout": "shared"}, "tables"),
        (FOREST, {}, "tables"),
        (FOREST, {"optimize": "speed"}, "branches"),
        (BLENDING, {"optimize": "speed"}, "tables"),
    ],
)
def test_auto_picks_by_model_and_goal(model, choices, backend):
    assert choose_backend(model, CodeOptions(cpu="cortex-m0", **choices)) == backend


@pytest.mark.parametrize(
    ("model", "choices", "layouts"),
    [
        (FOREST, {}, set(LAYOUTS)),
        (FOREST, {"backend": "branches"}, {"code", "ranked-code"}),
        (FOREST, {"layout": "ranks"}, {"ranks"}),
        (BLENDING, {}, {"inline", "shared", "ranks"}),
    ],
)
def test_candidates_keep_what_the_user_fixed(model, choices, layouts):
    found = candidates(model, CodeOptions(cpu="rv32imc", early_exit=False, **choices))
    assert {options.layout for options in found} == layouts
    assert {(options.cpu, options.early_exit) for options in found} == {("rv32imc", False)}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"layout": "bits"}, "choose from inline"),
        ({"layout": "ranks", "backend": "branches"}, "belongs to the tables back end"),
        ({"layout": "code"}, "with cpu="),
    ],
)
def test_a_layout_that_cannot_be_used_is_refused(choices, message):
    with pytest.raises(OptionError, match=message):
        CodeOptions(**choices)
