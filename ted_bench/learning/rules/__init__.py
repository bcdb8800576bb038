"""`method=rules`: short rules for each reason, stacked with the classifier. Start at `method`."""
