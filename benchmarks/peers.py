"""What a user would write with pandas and scikit-learn: `python peers.py NAME DATA.csv`."""

import io
import sys

import joblib
import numpy as np
import pandas as pd


def gaussian(path: str) -> object:
    from sklearn.naive_bayes import GaussianNB

    frame = pd.read_csv(path)
    return GaussianNB().fit(frame.iloc[:, :-1].to_numpy(), frame.iloc[:, -1])


def words(path: str) -> object:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    frame = pd.read_csv(path)
    return make_pipeline(CountVectorizer(), MultinomialNB()).fit(frame.iloc[:, 0], frame.iloc[:, 1])


def forest(path: str) -> object:
    """On integer codes, which is faster than one-hot columns. It is too large to save."""
    from sklearn.ensemble import RandomForestClassifier

    frame = pd.read_csv(path, dtype="category")
    codes = np.column_stack([frame[name].cat.codes for name in frame.columns])
    RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(codes[:, :-1], codes[:, -1])
    return None


if __name__ == "__main__":
    peer = {"gaussian": gaussian, "words": words, "forest": forest}[sys.argv[1]]
    joblib.dump(peer(sys.argv[2]), io.BytesIO())
