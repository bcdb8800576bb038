"""Fit AutoGluon on DIRECTORY/train.csv, and write its error on test.csv and its CPU time.

It runs in an environment of its own, since AutoGluon needs pandas 2:
`pip install 'autogluon.tabular[lightgbm,catboost,xgboost]'`.
"""

import json
import os
import sys
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

directory = Path(sys.argv[1])
train, test = (pd.read_csv(directory / name) for name in ("train.csv", "test.csv"))
predictor = TabularPredictor("label", path=str(directory / "models"), verbosity=0)
start_seconds = sum(os.times()[:4])  # user and system time, including child processes
predictor.fit(train, excluded_model_types=["NN_TORCH", "FASTAI"], num_bag_folds=5, num_cpus=1)
cpu_seconds = sum(os.times()[:4]) - start_seconds
error = float((predictor.predict(test) != test["label"]).mean())
(directory / "result.json").write_text(json.dumps({"error": error, "cpu_seconds": cpu_seconds}))
