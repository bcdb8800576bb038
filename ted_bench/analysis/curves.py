"""Curves: arms that differ only in the value of one numeric setting."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm
from ted_bench.core.grouping import group_by
from ted_bench.core.hashing import compute_digest
from ted_bench.core.run import StoredCell

TRAIN_FRACTION = "train_fraction"
# These reach a result only through a hyperparameter, which is logged too.
ALIAS_KEYS = ("dataset.tree_depth", "dataset.forest_leaf")
# While the key is 0, the setting that it maps to may be reset to its default.
DEPENDENT_KEYS = {"explanations.missing": "explanations.on_missing"}
DIGEST_KEYS = ("code", "data")
Settings = dict[str, object]


@dataclass(frozen=True, eq=False)
class Curve:
    setting: str
    fixed_settings: Settings  # All others, with the digests of the code and the data.
    points: dict[float, Arm]  # By the value of `setting`, ascending.

    @property
    def arms(self) -> list[Arm]:
        return list(self.points.values())

    @property
    def last_arm(self) -> Arm:
        return self.arms[-1]


@dataclass(frozen=True, eq=False)
class CurveSet:
    """The curves of one setting on one table."""

    table_name: str
    setting: str
    curves: list[Curve]

    @property
    def short_name(self) -> str:
        """The setting without its group."""
        return self.setting.rpartition(".")[2]

    @property
    def arms(self) -> list[Arm]:
        return list(dict.fromkeys(arm for curve in self.curves for arm in curve.arms))

    @property
    def values(self) -> list[float]:
        return sorted({value for curve in self.curves for value in curve.points})


def find_curve_sets(analysis: Analysis) -> list[CurveSet]:
    """Return the curves of each swept numeric setting: by table, and then longest first.

    A baseline is reached through its TED arm, and has a curve only if no TED arm pairs with it.
    """
    all_arms = [arm for arms in analysis.arms_by_dataset.values() for arm in arms]
    curve_sets = []
    for table_name, arms in group_by(all_arms, lambda arm: arm.cell.table_name).items():
        keys = dict.fromkeys(key for arm in arms for key in collect_settings(arm.cell))
        table_sets = [
            CurveSet(table_name, key, curves) for key in keys if (curves := find_curves(arms, key))
        ]
        curve_sets += sorted(table_sets, key=lambda curve_set: -len(curve_set.values))
    return curve_sets


def find_curves(arms: Sequence[Arm], setting: str) -> list[Curve]:
    """Group the `arms` of one table that differ only in the numeric value of `setting`."""
    baselines = {arm.baseline for arm in arms}
    values = {
        arm: value
        for arm in arms
        if arm not in baselines
        and isinstance(value := collect_settings(arm.cell).get(setting), int | float)
        and not isinstance(value, bool)
        and math.isfinite(value)
    }
    if len(set(values.values())) < 2:
        return []

    def get_fixed_settings(arm: Arm, *ignored_keys: str) -> frozenset[tuple[str, object]]:
        # A dataset's options determine its content, and so its fingerprint.
        ignored = {setting, *ignored_keys, "data" if setting.startswith("dataset.") else ""}
        return frozenset(
            item for item in collect_settings(arm.cell).items() if item[0] not in ignored
        )

    dependent_key = DEPENDENT_KEYS.get(setting, "")
    origins = {get_fixed_settings(arm, dependent_key): arm for arm in values if not values[arm]}
    curves = []
    for fixed_settings, members in group_by(values, get_fixed_settings).items():
        origin = origins.get(get_fixed_settings(members[0], dependent_key))
        # Of two versions of a file, the one that ran last takes the point.
        points = {values[arm]: arm for arm in [origin, *sorted(members, key=_get_end_time)] if arm}
        if len(points) > 1:
            sorted_settings = dict(sorted(fixed_settings, reverse=True))
            curves.append(Curve(setting, sorted_settings, dict(sorted(points.items()))))
    return curves


@lru_cache(maxsize=4096)
def collect_settings(cell: StoredCell) -> Settings:
    """Return everything that identifies `cell`, with the DIGEST_KEYS."""
    unused_keys = {*ALIAS_KEYS, "dataset.test_size" if "dataset.folds" in cell.params else ""}
    return {
        **{key: value for key, value in cell.settings.items() if key not in unused_keys},
        "code": f"#{compute_digest(cell.versions, cell.treatment.method.version)[:6]}",
        "data": f"#{cell.fingerprint[:6]}",
    }


def collect_covered_arms(curve_sets: Iterable[CurveSet]) -> set[Arm]:
    """Return the arms on the curves of `curve_sets`, and their baselines."""
    arms = {arm for curve_set in curve_sets for arm in curve_set.arms}
    return arms | {arm.baseline for arm in arms if arm.baseline}


def drop_covered_sets(curve_sets: Sequence[CurveSet], max_values: float) -> list[CurveSet]:
    """Drop each set of at most `max_values` values whose arms all lie on earlier sets' curves."""
    return [
        curve_set
        for index, curve_set in enumerate(curve_sets)
        if len(curve_set.values) > max_values
        or not collect_covered_arms(curve_sets[:index]).issuperset(curve_set.arms)
    ]


def select_plotted_sets(analysis: Analysis) -> list[CurveSet]:
    """Return the sets that a report shows. Two values of a second setting are just two curves."""
    return drop_covered_sets(find_curve_sets(analysis), max_values=2)


def is_curve_study(analysis: Analysis, curve_sets: Iterable[CurveSet]) -> bool:
    """Check whether the curves are the result: they cover every arm, and no comparison is main."""
    covered = collect_covered_arms(curve_sets)
    return bool(covered) and all(
        arm in covered and not arm.main_family
        for arms in analysis.arms_by_dataset.values()
        for arm in arms
    )


def find_redundant_datasets(analysis: Analysis) -> set[str]:
    """Return the ids of the datasets that are only points on the curves of a `dataset.*` setting.

    The one of each table on most curves is not among them, and represents the others.
    """
    curve_sets = [
        curve_set
        for curve_set in find_curve_sets(analysis)
        if len({arm.dataset_id for arm in curve_set.arms}) > 1
    ]
    covered, arms = collect_covered_arms(curve_sets), analysis.arms_by_dataset
    dataset_ids = [key for key in arms if covered.issuperset(arms[key])]
    curve_counts = Counter(arm.dataset_id for curve_set in curve_sets for arm in curve_set.arms)
    redundant: set[str] = set()
    for keys in group_by(dataset_ids, lambda key: arms[key][0].cell.table_name).values():
        keys.sort(key=curve_counts.__getitem__)
        redundant.update(keys[:-1])
    return redundant


def _get_end_time(arm: Arm) -> int:
    return max(run.end_time for run in arm.runs.values())
