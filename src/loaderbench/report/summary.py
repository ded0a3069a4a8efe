"""This module computes the figures, ratios and ranks of one comparison from its trials."""

import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from loaderbench.report import stats
from loaderbench.report.paired import PairedNoise
from loaderbench.stored.journal import Journal
from loaderbench.stored.metrics import METRICS
from loaderbench.stored.schema import Case, Checked, Header, Trial
from loaderbench.system.memory.process import PSS

LARGE_SAMPLE = 8192
CHANCE_GROWTH = 200 * 2**20
"""One quick trial of an image loader can grow by nearly this much where the next does not."""


@dataclass(eq=False)
class Row:
    case: Case
    trials: list[Trial]
    ceiling: bool = False
    speed: stats.Estimate | None = None
    ratio: stats.Estimate | None = None
    """The ratio is this case's throughput over the baseline's."""
    rank: int | None = None
    """The rank is 1 plus the number of cases that significantly beat this one or one above it."""
    name: str = ""
    """The name is the label, less what every row of the table has in common."""
    of_its_table: dict[str, float | None] = field(default_factory=dict)
    """These are the values of the metrics that depend on the table's baseline."""

    @property
    def verdict(self) -> Trial:
        """Return the trial that decides the case: the first that is not ok, or else the first."""
        return next((trial for trial in self.trials if trial.status != "ok"), self.trials[0])

    @property
    def ok(self) -> bool:
        return self.verdict.status == "ok"

    @property
    def speeds(self) -> list[float]:
        return [trial.samples_per_s for trial in self.trials] if self.ok else []

    @property
    def speeds_by_group(self) -> dict[str, float]:
        """Return the speed in each sliced group, or nothing unless most trials were sliced."""
        sliced = {t.heat: t.samples_per_s for t in self.trials if t.heat} if self.ok else {}
        return sliced if 2 * len(sliced) > len(self.trials) else {}

    @property
    def peaks(self) -> list[int]:
        return [trial.peak_bytes or 0 for trial in self.trials] if self.ok else []

    def peak_differs(self, other: "Row") -> bool:
        return stats.peaks_differ(self._possible_peaks(), other._possible_peaks())

    def _possible_peaks(self) -> list[int]:
        """Return the trials' peaks, or the range of peaks that a lone trial could have had.

        Large samples fragment the heap by chance, and one trial cannot tell that from growth.
        """
        trial, *repeats = self.trials
        if repeats or (trial.payload_bytes or 0) <= LARGE_SAMPLE * self.case.settings.items:
            return self.peaks
        before_growth = self.peaks[0] - max(0, trial.growth_bytes or 0)
        return [before_growth, max(self.peaks[0], before_growth + CHANCE_GROWTH)]

    @property
    def rate(self) -> float:
        return self.speed.value if self.speed else 0

    @property
    def peak(self) -> float:
        return statistics.median(self.peaks)

    @property
    def checked(self) -> Checked | None:
        """Return how far the output was checked. A strategy of the suite has its values checked."""
        if not self.ok:
            return None
        if "length" not in self.verdict.found:
            return "structure" if self.ceiling else "values"
        return self.verdict.checked

    @property
    def is_shown_right(self) -> bool:
        """Tell whether the check showed the data to be right, which a rank or an answer needs."""
        return self.checked in ("values", "distribution")

    @property
    def epoch_samples(self) -> int:
        """Return the number of samples in one epoch, or 0 where that is not known."""
        found = self.verdict.found
        return found.get("epoch_samples") or found.get("length") or self.case.settings.items

    def figure(self, metric: str) -> Any:
        """Return a metric's value over all repeats, or None where it was not measured."""
        if metric in self.of_its_table:
            return self.of_its_table[metric]
        if not self.ok:
            return self.verdict.figure(metric) if METRICS[metric].also_if_wrong else None
        return METRICS[metric].of_repeats(self.trials, self.case.settings)


@dataclass
class Table:
    title: str
    rows: list[Row]
    noise: stats.Noise
    paired_noise: PairedNoise
    baseline: Row | None = None
    warnings: list[str] = field(default_factory=list)
    header: Header | None = None
    """This is the header of the run that the table belongs to."""
    without_model: "Table | None" = None
    """If this table trains a model, this field is the table of the same work without one."""

    @property
    def workload(self) -> str:
        return self.header.workload if self.header else ""

    @property
    def ranked(self) -> list[Row]:
        """Return the rows that have a rank, the fastest first."""
        return [row for row in self.rows if row.rank]

    def ratio(self, top: Row, bottom: Row) -> stats.Estimate:
        paired = self.paired_noise.ratio(top.speeds_by_group, bottom.speeds_by_group)
        return paired or self.noise.ratio(top.speeds, bottom.speeds)

    def is_range_assumed(self, top: Row, bottom: Row) -> bool:
        """Tell whether there were too few trials to measure the range of this ratio."""
        is_paired = self.paired_noise.ratio(top.speeds_by_group, bottom.speeds_by_group)
        return not (self.paired_noise if is_paired else self.noise).measured

    def faster(self, first: Row, second: Row) -> bool:
        return self.ratio(first, second).low > 1

    def extra_preparation_s(self, row: Row) -> float:
        """Return how many seconds longer than the baseline a case takes to get ready.

        A cache that fills in the first epoch counts too.
        """

        def one_off_s(one: Row) -> float:
            first_s = one.figure("first_epoch_s") or 0
            return float(one.figure("prepare_s") or 0) + max(
                0, first_s - one.epoch_samples / one.rate
            )

        return one_off_s(row) - one_off_s(self.baseline) if self.baseline and row.ok else 0

    def break_even_epochs(self, row: Row) -> float | None:
        """Return the epochs after which a faster case has made up for its longer preparation."""
        usual = self.baseline
        if not (usual and row.ratio and row.ratio.value > 1 and usual.epoch_samples):
            return None
        whole = self.header and self.header.whole_data
        samples = (whole and whole.items_of_the_sample) or usual.epoch_samples
        saved_s = samples / usual.rate * (1 - 1 / row.ratio.value)
        return max(0, self.extra_preparation_s(row)) / saved_s

    def trade_offs(self) -> list[Row]:
        """Return the cases that no other beats on both speed and memory."""
        return [
            row
            for row in self.ranked
            if not any(other.rate > row.rate and other.peak < row.peak for other in self.ranked)
        ]


def _name_rows(rows: list[Row]) -> None:
    common = set.intersection(*(set(row.case.label.split()[1:]) for row in rows))
    for row in rows:
        words = row.case.label.split()
        row.name = " ".join(w for w in words if w not in common or w.startswith("workers="))


def table_of(rows: list[Row], baseline: dict[str, Any], wider: PairedNoise | None = None) -> Table:
    paired = PairedNoise((row.speeds_by_group for row in rows), wider)
    noises = stats.Noise(row.speeds for row in rows), paired
    table = Table(rows[0].case.table or rows[0].case.settings.work_title(), rows, *noises)
    _name_rows(rows)
    correct = [row for row in rows if row.ok]
    for row in correct:
        row.speed = table.noise.mean(row.speeds)
    rows.sort(key=lambda row: -row.rate)
    contenders = [row for row in rows if row.is_shown_right and not row.ceiling]
    rank = 1
    for row in contenders:  # a noisy case ties with more, but must not outrank a faster one
        rank = row.rank = max(rank, 1 + sum(table.faster(other, row) for other in contenders))
    table.baseline = next((row for row in contenders if row.case.matches(baseline)), None)
    if contenders and not table.baseline:
        table.baseline = contenders[-1]
        table.warnings.append(
            f"The usual baseline has no figure, so ratios are to {contenders[-1].name}."
        )
    for row in correct:
        if row is table.baseline:
            row.ratio = stats.Estimate(1, 1, 1)
        elif table.baseline:
            row.ratio = table.ratio(row, table.baseline)
    table.warnings += _warnings(table, correct)
    return table


def _warnings(table: Table, correct: list[Row]) -> list[str]:
    trials = [trial for row in correct for trial in row.trials]
    counts = Counter(warning for trial in trials for warning in trial.warnings)
    warnings = [f"In {n} of {len(trials)} trials: {warning}" for warning, n in counts.items()]
    warnings += [f"Memory is {t.memory_method}." for t in trials if t.memory_method != PSS]
    warnings += [f"Device memory: {t.device_method}." for t in trials if t.device_method]
    ratios = [row.ratio for row in correct if row.ratio and row is not table.baseline]
    if ratios and not table.noise.measured:
        gap = max(ratio.high / ratio.value for ratio in ratios)
        warnings.append(
            f"Too few repeats to rank close cases: gaps below {gap:.1f}× count as ties. "
            "--size standard or --set repeats=3 measures the noise."
        )
    if any(row.case.table and "seen" in row.verdict.found for row in correct):
        warnings.append(
            "Of a long epoch only a stretch is timed, so a cache that fills as it goes shows no "
            "gain. --set seconds=N takes epochs of up to 10 N seconds whole."
        )
    settings = (row.case.settings for row in correct)
    if any(0 < s.items < 4 * s.workers * s.batch_size for s in settings):
        warnings.append(
            "Some workers get fewer than 4 batches an epoch, which understates their speed. "
            "Raise --size or --set items=N."
        )
    return list(dict.fromkeys(warnings))


def tables(journal: Journal) -> list[Table]:
    header = journal.header
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for case in header.cases:
        if trials := journal.trials_of(case.label):
            row = Row(case, trials, case.strategy in header.ceilings)
            groups.setdefault(case.work(), []).append(row)
    whole_run = PairedNoise(row.speeds_by_group for rows in groups.values() for row in rows)
    by_work = {work: table_of(rows, header.baseline, whole_run) for work, rows in groups.items()}
    for table in by_work.values():
        table.header = header
        for row in table.rows:
            row.of_its_table["break_even_epochs"] = table.break_even_epochs(row)
        if (settings := table.rows[0].case.settings).train_model:
            table.without_model = by_work.get(
                replace(settings, train_model=False).normalised().work()
            )
    return list(by_work.values())
