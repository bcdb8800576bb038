"""Generated support tickets, in which a keyword gives the reason for an escalation."""

import numpy as np
import pandas as pd

KEYWORDS = {"r1": "broken", "r2": "overdue"}
FILLERS = [
    "the",
    "my",
    "parcel",
    "order",
    "shop",
    "today",
    "again",
    "please",
    "about",
    "week",
    "item",
    "store",
    "was",
    "and",
    "box",
]


def make_tickets(row_count, seed=0, fillers=FILLERS, keywords=KEYWORDS, separator=" "):
    rng = np.random.default_rng(seed)
    reasons = rng.choice(["", "", *keywords], row_count)
    words = rng.choice(np.array(fillers, object), (row_count, 8))
    for row in np.flatnonzero(reasons != ""):
        words[row, rng.integers(8)] = keywords[reasons[row]]
    decisions = np.where(reasons == "", "close", "escalate")
    messages = [separator.join(row) for row in words]
    return pd.DataFrame({"message": messages, "decision": decisions, "reason": reasons})
