from collections import Counter

import pytest

from tests.mutation.trials import APPS, stand_ins, trials


def check(apps, folder, sample=None):
    with stand_ins() as model:
        done = [trial for app in apps for trial in trials(app, folder, model, sample)]
    verdicts = Counter(trial.verdict for trial in done)

    assert [trial.fault for trial in done if trial.fault] == []
    assert verdicts["inconclusive"] + verdicts["stopped"] < 0.05 * len(done), verdicts
    assert {"reproduced", "fixed", "newly_failing", "diverged"} <= verdicts.keys()


def test_verdicts_on_a_sample_of_mutants_agree_with_live_runs(tmp_path):
    check(["plain", "orders"], tmp_path, sample=12)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_verdicts_on_all_mutants_agree_with_live_runs(tmp_path):
    check(APPS, tmp_path)
