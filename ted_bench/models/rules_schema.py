"""The stored classes of a fitted `method=rules`. See `schema` for the rules of storage."""

from ted_bench.learning.rules.columns import Column
from ted_bench.learning.rules.conditions import Comparison, Membership
from ted_bench.learning.rules.derived_features import DerivedFeatures
from ted_bench.learning.rules.method import Rules
from ted_bench.learning.rules.records import Target
from ted_bench.learning.rules.rule_list import Rule, RuleList
from ted_bench.learning.rules.rulebook import Rulebook
from ted_bench.learning.rules.stacking import Stack
from ted_bench.learning.rules.terms import Term
from ted_bench.learning.rules.validation import ValidatedRule

STORED_TYPES: dict[str, tuple[type, str]] = {
    "rules": (
        Rules,
        "rule_list derived_features label_model pair_model stack rulebook reason_count "
        "held_out_estimate",
    ),
    "rules.stack": (Stack, "weights intercepts"),
    "rules.rulebook": (Rulebook, "rules targets"),
    "rules.rule_list": (RuleList, "rules label_shares explanation_ratios"),
    "rules.derived_features": (DerivedFeatures, "statistics"),
    "rules.rule": (Rule, "target conditions"),
    "rules.validated_rule": (ValidatedRule, "target conditions support correct_count"),
    "rules.target": (Target, "label reason"),
    "rules.comparison": (Comparison, "term operator threshold interval"),
    "rules.membership": (Membership, "term codes is_negated"),
    "rules.term": (Term, "operator columns is_rounded"),
    "rules.column": (Column, "name index format levels encoder decimals"),
}
