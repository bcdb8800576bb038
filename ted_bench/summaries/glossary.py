"""Definitions of terms for readers. Each subsection of the page can be read alone."""

from ted_bench.analysis.stats.paired_tests import MIN_GROUPS, MIN_SPLITS, Remark
from ted_bench.core.metrics import AUC, BALANCED_ACCURACY, BALANCED_MATCHED

TED = (
    "Each row of the data has a label, such as a decision, and an explanation: the reason for it. "
    "TED trains a model on both. We compare it with the same model trained on labels alone, over "
    "splits of the rows into a part to train on and a part to test. Points are out of 100."
)
HEADLINES = {
    AUC: "AUC says how well a model ranks the rows: 50 is guessing and 100 is perfect.",
    BALANCED_MATCHED: "Matched balanced accuracy is the share of each label's rows that are "
    "predicted correctly, once both models predict each label equally often.",
    BALANCED_ACCURACY: "Balanced accuracy is the share of each label's rows that are predicted "
    "correctly. It also moves when a model merely predicts a label more often.",
}
# By topic: the question that a subsection answers, and the definitions of its terms.
QUESTIONS = {
    "data": (
        "What data was used?",
        "Features are the columns that a model learns from. A seed is the number of one split "
        "into training and test rows; with folds, each row is tested once in that many seeds.",
    ),
    "verdicts": (
        "Do explanations help the labels?",
        "A change is TED minus no TED, in points out of 100, with the interval that likely holds "
        "the true change. Helps and hurts mean that the interval excludes zero; equivalent that "
        "it lies within \u00b1{margin:g}, with no clear change in the errors or in the log loss "
        "(lower for better probabilities). p is the probability of so large a change by chance. "
        "Intervals and p allow for the number of comparisons; main ones were declared in advance, "
        "and are counted apart from exploratory ones. A verdict applies to new data from the same "
        "source.",
    ),
    "thresholds": (
        "Is it real, or a moved threshold?",
        "A model predicts a label when its score passes a threshold. TED changes the class "
        "balance, which acts like moving that threshold. The shift is what the model without TED "
        "gains or loses by predicting each label as often as TED did, and the rest is what TED "
        "does beyond that. The residual is the change that remains when TED's threshold is moved "
        "back instead. A change counts as a moved threshold only as far as it is in neither the "
        "rest nor the residual. Recall is the share of a label's rows that get it, balanced "
        "accuracy the mean recall, and precision the share of a label's predictions that are "
        "correct.",
    ),
    "errors": (
        "Which reasons does the model get wrong?",
        "Unless each seed draws new rows, mistakes.csv lists them by their number in the table.",
    ),
    "balance": (
        "What do they do to the class balance?",
        "TED trains on YE classes: one for each pair of a label and an explanation. Balanced "
        "weights give each class that is trained on the same total weight; label weights give it "
        "to each label.",
    ),
    "seeds": (
        "Is it a lucky seed?",
        "A seed chooses the split, and model_seed the random draws of the estimator. One seed can "
        "mislead. Seeds needed is the number at which the 95% interval of the mean over seeds lies "
        "within \u00b1{margin:g} points.",
    ),
    "unseen": (
        "What if a reason is new?",
        "Each seed keeps one pair of a label and an explanation out of training.",
    ),
    "scores": (
        "How accurate is each model?",
        "Y is the label and E the explanation; accuracy is the share of test rows on which it is "
        "correct. 'No reason' counts as an explanation, so rows with a reason are scored apart. "
        "sd is the standard deviation between seeds.",
    ),
    "published": (
        "Does it match the published figures?",
        "Y is the label and E the explanation. Only runs with the published settings count.",
    ),
}
CURVES = (
    "Each curve varies one numeric setting and fixes the others. Points are means over seeds, with "
    "95% intervals. Chance is the exact expected accuracy of the dummy: the sum over labels of "
    "weight share times test share."
)
RANKS = (
    "On each dataset the methods are ranked, 1 for the best: for the labels by the headline of the "
    "verdicts, and for the explanations by the share of rows with a reason that get it. A table "
    "counts once, however it was loaded. A method whose labels come from the model without TED is "
    "ranked only for its explanations, and methods that always tie count as one."
)
VERDICT_LEGEND = (
    "Changes are TED minus no TED, in points. A moved threshold cannot change the headline: AUC, "
    "or matched balanced accuracy for a model without probabilities. Intervals and verdicts apply "
    "to new data from the same source, and are Holm-adjusted."
)
ONE_DIRECTION = "only one direction can be computed, as one of the two models has no scores"
# The values of the `note` column.
NOTES = {
    None: "",
    Remark.SAME_MODEL: "identical by construction",
    Remark.TOO_FEW_SEEDS: f"too few seeds: {MIN_SPLITS} are needed",
    Remark.TOO_FEW_SPLITS: (
        f"too few different splits: {MIN_SPLITS} blocks or held-out classes are needed"
    ),
    Remark.TOO_FEW_GROUPS: f"too few groups: {MIN_GROUPS} are needed to speak of new ones",
    Remark.ZERO_VARIANCE: "the same difference on every seed: no spread to test",
    Remark.NOT_FINITE: "infinite or undefined on some seeds: no mean to test",
    Remark.NEEDS_MORE_SEEDS: "too few seeds for a mean within the margin",
    Remark.HAS_ENOUGH_SEEDS: "the seeds already give a mean within the margin",
    Remark.NEEDS_MORE_ROWS: "more seeds cannot settle it",
    Remark.ACCURACY_DIFFERS: "within the margin, but the two differ in accuracy",
    Remark.LOG_LOSS_DIFFERS: "within the margin, but the two differ in log loss",
    Remark.RECALL_FALLS: "within the margin, but a label's recall seems to fall",
}
PUBLICATIONS = {
    "iris": "Published by Volkert (2020), from one split; seed 0 is that split.",
    "retention": "Published by Volkert (2020), from one split; seed 0 is that split.",
    "loan": "Published by Hind et al. (2019).",
    "tictactoe": "Published by Hind et al. (2019), whose E appears to mean move and reason "
    "together (Y and E); Volkert quotes it as 94.3. Their optimiser, epochs and rule for tied "
    "moves are unpublished.",
}
