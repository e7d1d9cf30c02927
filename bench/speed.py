"""The sea-level job against our PyTorch baseline of the paper's sampler."""

from harness import Bench, Cell, Run, Settings
from survey import PAPER, PROBLEM, STEPS, Survey


def measure(bench: Bench) -> None:
    survey = Survey(bench)
    _, torch = bench.peer("peer_torch.py", survey.file, 1 if bench.small else 16)
    bench.require(abs(torch["misfit"] - 1) < 0.05, "the baseline's model does not fit the echoes")
    baseline = torch["seconds_a_step"] * STEPS

    def row(name: str, run: Run, target: int) -> list[Cell]:
        ratio = baseline / run.seconds
        return [name, run.seconds, ratio, target, run.megabytes, survey.track_error()]

    def with_eigenbasis() -> Run:
        survey.forget_eigenbasis()
        return survey.default_job()

    paper = survey.paper_job(repeats=bench.repeats)
    rows = [row("the paper's sampler", paper, 300)]
    cold = bench.median(with_eigenbasis)
    rows.append(row("the default job, eigenbasis included", cold, 500))
    cached = survey.default_job(repeats=bench.repeats)
    rows.append(row("the default job, eigenbasis cached", cached, 200))
    bench.require(cold.converged and cached.converged, "the default job did not converge")
    bench.table(
        f"{survey.shots:,} echoes and 50 draws on 2 ranks",
        ["job", "seconds", "times faster", "target", "MB a rank", "on-track RMSE, cm"],
        [["our PyTorch baseline, extrapolated", baseline, 1, None, None, None], *rows],
        f"The baseline is PyTorch {torch['version']} in float64 with autograd. Its median pass "
        f"over {torch['shots']:,} echoes is scaled to all of them and {STEPS} steps, and "
        f"leaves out start-up. Ours are whole processes, each the median of {bench.repeats}.",
    )

    def scaling(name: str, changes: Settings, two: Run) -> list[Cell]:
        one = survey.default_job(changes, ranks=1, repeats=bench.repeats).seconds
        both = bench.median(lambda: bench.side_by_side(PROBLEM, {**survey.common, **changes}))
        apart = one / both.seconds
        return [name, one, two.seconds, one / (2 * two.seconds), apart, min(0.8, 0.9 * apart)]

    bench.table(
        "2 ranks against 1",
        ["job", "seconds on 1", "seconds on 2", "efficiency", "of two independent jobs", "target"],
        [
            scaling("the paper's sampler", PAPER, paper),
            scaling("the default job, eigenbasis cached", {}, cached),
        ],
    )
