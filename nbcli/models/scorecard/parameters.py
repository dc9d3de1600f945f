"""The constants of the scorecard's fitting, in one place."""

import math

MAX_BINS = 10  # of one feature, besides the bin for missing cells; --bins changes it
MAX_PAIR_BINS = 4  # of each feature in a table of two
FINE_BINS = 32  # the quantile bins that a number starts from, before neighbours are joined
MIN_BIN_SHARE, MIN_BIN_ROWS = 0.02, (5, 100)  # a bin holds this share, kept between these rows
MIN_VALUE_ROWS = 3  # a category's rarer values are pooled
MAX_DESIGN_EFFECT = 10.0  # since features that vary within large groups can still be learned
MISSING_PRECISION = 1.0  # of the Gaussian prior on the log odds of a missing cell
MIN_PRECISION = 0.25  # of any prior, which keeps the points of a pure bin finite
MAX_STEP = 2.0  # in log odds, since Newton's method overshoots far from the optimum
SMOOTHING_SWEEPS = 4  # over all features, before the bins are chosen
MAX_TARGET_STEP = 10.0  # likewise, for the noisy values that a prior's strength is chosen by
MAX_SWEEPS, TOLERANCE = 15, 2e-5  # fitting ends when a sweep saves less than this share of the loss
PAIR_CANDIDATES = 30  # the strongest features, whose pairs are all tried
SCREENING_BINS, SCREENING_ROWS = 8, 30_000  # on which those pairs are ranked

# A long table is sampled. The sample grows until its rarest class has enough rows, or memory ends.
SAMPLE_ROWS, RAREST_CLASS_ROWS, MAX_SAMPLE_CELLS = 200_000, 10_000, 1 << 24


def min_gain(n_rows: float) -> float:
    """Give the chi-squared that a smoothed table must reach to be kept. A cut must gain half.

    It grows as BIC's penalty does, so that a long table does not keep effects that are tiny.
    """
    return max(math.log(n_rows) / 2 - 1, 1.0)


def min_bin_rows(n_rows: float) -> float:
    """Give the fewest rows that a bin may hold."""
    return min(max(MIN_BIN_SHARE * n_rows, MIN_BIN_ROWS[0]), MIN_BIN_ROWS[1])
