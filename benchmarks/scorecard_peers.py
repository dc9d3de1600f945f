"""Train one of the scorecard's peers with its defaults: `scorecard_peers.py NAME TRAIN TEST`.

Prints the log loss on TEST, the processor seconds from the start of the process until it was
trained, and those of fitting alone. A date becomes a time, a month, a weekday and an hour.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd


def read(path):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
    labels = frame.pop("class").astype(str)
    for name in frame.select_dtypes(exclude="number"):
        if frame[name].dropna().str.match(r"\d{4}-\d\d-\d\d").all():
            when = pd.to_datetime(frame.pop(name), utc=True).dt
            frame[f"{name}_time"] = when.year * 366 + when.dayofyear + when.hour / 24
            for part in ("month", "weekday", "hour"):
                frame[f"{name}_{part}"] = getattr(when, part)
        else:
            frame[name] = frame[name].fillna("missing").astype(object)
    return frame, labels


def optbinning(frame):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    categories = list(frame.select_dtypes(exclude="number"))
    binning = BinningProcess(list(frame), categorical_variables=categories)
    return Scorecard(binning, LogisticRegression(max_iter=1000))


def ebm(frame):
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(interactions=0, outer_bags=2, n_jobs=1)  # not 14, for time


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    frame, labels = read(sys.argv[2])
    model, first = {"optbinning": optbinning, "ebm": ebm}[sys.argv[1]](frame), labels.min()
    started = time.process_time()
    model.fit(frame, (labels != first).to_numpy(int))
    trained = time.process_time()
    frame, labels = read(sys.argv[3])
    given = model.predict_proba(frame)[np.arange(len(frame)), (labels != first).to_numpy(int)]
    print(-np.log(given.clip(1e-6)).mean(), trained, trained - started)
