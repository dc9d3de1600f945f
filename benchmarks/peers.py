"""What a user would write with pandas and scikit-learn: `python peers.py NAME DATA.csv`."""

import io
import sys

import joblib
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


if __name__ == "__main__":
    peer = {"gaussian": gaussian, "words": words}[sys.argv[1]]
    joblib.dump(peer(sys.argv[2]), io.BytesIO())
