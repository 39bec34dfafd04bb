from dataclasses import replace

from feddag.analyses.discover.feddag.multipliers import Multipliers
from feddag.analyses.discover.feddag.recipe import Recipe

PAPER = Recipe(al_mode="paper", rho_init=1, rho_scale=10, h_thres=0.25, rho_max=1e9)
RETRY = replace(PAPER, al_mode="retry", max_retries=2, stuck_patience=2)


def course(recipe, hs):
    multipliers, steps = Multipliers(recipe.rho_init, 0), []
    for h in hs:
        multipliers = multipliers.after(h, recipe)
        steps.append(
            (multipliers.rho, multipliers.alpha, multipliers.retries, multipliers.exhausted(recipe))
        )
    return steps


def test_the_paper_moves_alpha_every_time_and_rho_when_h_falls_too_little():
    assert course(PAPER, [8, 4, 1]) == [(1, 8, 0, False), (10, 12, 0, False), (10, 22, 0, False)]


def test_a_retry_raises_rho_and_leaves_alpha_until_h_falls():
    assert course(RETRY, [8, 4, 2]) == [(1, 8, 0, False), (10, 8, 1, False), (10, 28, 0, False)]


def test_training_moves_on_after_the_last_retry():
    assert course(RETRY, [8, 8, 8, 8])[-2:] == [(100, 8, 2, False), (100, 808, 0, False)]


def test_the_runaway_factor_is_a_ceiling_that_ends_training():
    paper, retry = (course(replace(r, rho_runaway_factor=10), [8] * 4) for r in (PAPER, RETRY))
    assert max(step[0] for step in paper + retry) == 10
    assert [step[3] for step in paper[:3]] == [False, False, True]
    assert [step[3] for step in retry] == [False, False, False, True]
