"""The answer under each table."""

import shlex

import pytest
from made_up import MIB, case, header_of, store
from support import cli

from loaderbench.contract import Settings
from loaderbench.report import history, summary
from loaderbench.report.answer import answer, answer_of
from loaderbench.stored.schema import Case, Trial


def row(strategy, speed, peaks, workers=0, status="ok"):
    label = f"{strategy} workers={workers}"
    trials = [Trial(label, 0, status, epochs=[(speed, 1)], peak_bytes=p * 2**20) for p in peaks]
    return summary.Row(Case(strategy, Settings(workers=workers), label), trials)


def sentence(*rows, workload=""):
    table = summary.table_of(list(rows), {"strategy": "plain"})
    table.header = header_of(workload, [one.case for one in rows])
    return answer(table)


def test_an_answer_has_what_to_do_its_gain_its_cost_its_limit_and_its_code():
    cases = (
        case("loadtxt", 100, 400, workers=2),
        case("binary-cache", 500, 700, disk_bytes=2048_000, variant=""),
    )
    found = answer_of(summary.tables(store("text", *cases))[0])
    assert found.advice == (
        "Use “Parse once, into a packed file” with num_workers=0. It is 5.00× as fast as the usual "
        "“np.loadtxt” with num_workers=2, and RAM peaks at 700 MiB, against 400 MiB."
    )
    assert found.limits.startswith("It needs a second copy of the data, 2.00× the size of the")
    assert found.others.endswith("takes 400 MiB, at 0.20× that speed.")
    assert "num_workers=0" in cli(*shlex.split(found.command)[1:]).stdout


@pytest.mark.parametrize("variant", ["own", "large"])
def test_the_command_of_an_answer_runs_without_a_complaint(variant):
    cases = [
        case(strategy, speed, 400, workers=2, variant=variant)
        for strategy, speed in [("pillow", 100), ("threaded", 300)]
    ]
    found = answer_of(summary.tables(store("images", *cases))[0])
    assert cli(*shlex.split(found.command)[1:]).stderr == ""


def test_threads_are_called_threads():
    cases = case("pillow", 100, 400, workers=2), case("threaded", 300, 400, workers=2)
    assert "with 2 threads. It is 3.00×" in answer(summary.tables(store("images", *cases))[0])


def test_a_question_about_ram_leads_with_ram():
    rows = row("plain", 100, [400]), row("plain", 90, [700], 2), row("lean", 90, [410], 2)
    assert sentence(*rows, workload="metadata").startswith(
        "Use “lean” with num_workers=2. RAM peaks at 410 MiB, against 700 MiB for the usual "
        "“plain” with num_workers=2"
    )


def test_an_erratic_case_is_not_called_leanest_for_one_low_peak():
    rows = (
        row("plain", 100, [630] * 3),
        row("wild", 300, [300, 400, 800]),
        row("lean", 90, [420] * 3),
    )
    assert sentence(*rows, workload="metadata").startswith("Use “lean”")


def test_a_case_that_ran_out_of_memory_is_named():
    stopped = row("plain", 1, [900], 2, status="out-of-memory")
    text = sentence(row("plain", 100, [400]), row("lean", 90, [300]), stopped, workload="metadata")
    assert text.endswith("“plain” with num_workers=2 ran out of memory.")


def test_a_large_gap_that_may_be_noise_is_not_called_about_the_same_speed():
    text = sentence(row("plain", 100, [700]), row("lean", 200, [400]), workload="metadata")
    assert text.endswith("at a speed that this run cannot rank.")


def test_an_answer_says_what_another_start_method_costs():
    cases = [
        case("list", 100, 700, workers=2, start_method="fork"),
        case("shared", 100, 400, workers=2, start_method="fork"),
        case("shared", 100, 900, workers=2, start_method="spawn"),
    ]
    for (_, trial), wait in zip(cases, (0.1, 0.1, 4), strict=True):
        trial.first_batch_s = wait
    assert answer(summary.tables(store("metadata", *cases))[0]).endswith(
        "Under spawn it takes 900 MiB, and 4.0 s to the first batch in place of 0.1 s."
    )


def test_a_wrong_case_never_wins():
    text = sentence(row("plain", 100, [400]), row("cheat", 900, [100], status="wrong"))
    assert text.startswith("Only “plain” with num_workers=0 is ranked")


def test_a_lower_peak_that_may_be_chance_is_named_as_such():
    grown, flat = row("plain", 100, [490]), row("other", 100, [320])
    grown.trials[0].growth_bytes = 180 * MIB
    assert "If RAM is short, “other” with num_workers=0 takes 320 MiB" in sentence(grown, flat)
    grown.trials[0].payload_bytes = 2**30
    assert "peaked lower, at 320 MiB, but these trials cannot tell" in sentence(grown, flat)


def test_ranks_never_fall_down_a_table():
    rows = [row(name, 1, [400] * 3) for name in ("plain", "second", "noisy")]
    for one, speeds in zip(rows, [(300, 301, 302), (200, 201, 202), (40, 190, 700)], strict=True):
        for trial, speed in zip(one.trials, speeds, strict=True):
            trial.epochs = [(speed, 1)]
    ranks = [one.rank for one in summary.table_of(rows, {"strategy": "plain"}).rows]
    assert ranks == sorted(ranks)


def test_the_winner_of_a_tie_is_not_said_to_have_changed():
    def changed(earlier_speed):
        into = {"folder": f"results-{earlier_speed}"}
        runs = [
            store("text", case("loadtxt", first, 400), case("manual", second, 400), day=day, **into)
            for day, first, second in [(1, earlier_speed, 100), (2, 100, 300)]
        ]
        return history.series(runs)[0].points[1].winner_changed

    assert (changed(100), changed(300)) == (False, True)


@pytest.mark.parametrize(
    ("second", "words"),
    [(299, "It ties with 2 others."), (200, "The range is too wide to rule out “noisy”.")],
)
def test_only_a_case_that_shares_the_first_rank_is_called_a_tie(second, words):
    speeds = {"first": 300, "second": second, "noisy": 190, "plain": 9}
    rows = {name: row(name, speed, [400] * 4) for name, speed in speeds.items()}
    for trial, speed in zip(rows["noisy"].trials, (150, 150, 240, 240), strict=True):
        trial.epochs = [(speed, 1)]
    assert words in sentence(*rows.values())


@pytest.mark.parametrize(("speed", "workers"), [(199, 2), (150, 4)])
def test_more_workers_are_advised_only_if_they_are_faster(speed, workers):
    rows = row("other", 200, [400] * 3, 4), row("other", speed, [400] * 3, 2)
    text = sentence(row("plain", 100, [400] * 3), *rows)
    assert text.startswith(f"Use “other” with num_workers={workers}.")


def test_an_answer_beside_a_model_says_what_the_loader_costs_its_step():
    usual, threads = row("plain", 100, [400] * 3), row("threads", 200, [400] * 3)
    for one, slowdown in [(usual, 1.5), (threads, 2.5)]:
        for trial in one.trials:
            trial.set_figures({"step_slowdown": slowdown})
    assert "step takes 2.50× as long as alone, against 1.50× beside" in sentence(usual, threads)


@pytest.mark.parametrize(
    ("grown_mib", "opening"),
    [((15, 16, 17), "Use “flat”"), ((6, 16, 17), "In this run, nothing measurably beats")],
)
def test_a_slow_leak_is_told_by_its_growth_if_every_trial_shows_it(grown_mib, opening):
    leaking, flat = row("plain", 100, [415] * 3), row("flat", 100, [404] * 3)
    for one, growths in [(leaking, grown_mib), (flat, (4, 4, 4))]:
        for trial, growth in zip(one.trials, growths, strict=True):
            trial.growth_bytes = growth * MIB
    assert sentence(leaking, flat, workload="training").startswith(opening)


def test_a_lossy_copy_is_only_an_alternative():
    rows = row("plain", 100, [400]), row("kit", 400, [400]), row("bounded-jpegs", 1200, [400])
    text = sentence(*rows, workload="train-images")
    assert "It is 4.00× as fast as the usual" in text
    assert "has lost detail, “Smaller copies of the JPEGs” with 1 thread is 3.00× as fast" in text
