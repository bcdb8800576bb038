"""The estimator, its preprocessing, the TED methods and evaluation. The only importer of aix360."""
