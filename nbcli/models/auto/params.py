"""The parameters of `auto`. One recipe serves every table, with effort by its size and its gains.

Work is in rows times draws. A table gets as many random draws of a member as its work allows,
within the stated range, since the more rows there are, the less another draw adds.
"""

import numpy as np

# The rows

MIN_ROWS = 20  # fewer cannot choose the members' weights, so auto is naive Bayes
SAMPLE_ROWS = 1_000_000  # that the trees learn from; the counts come from all rows
SAMPLE_CELLS = 1 << 23  # the sample's rows times its features, or four times its classes
STRUCTURE_ROWS = 50_000  # that choose the bins, and the structure of the counting members
N_FOLDS = 10
# From so many rows on, the most draws rise with the rows, up to this factor. Prediction hardly
# needs them, but they make a row's reasons depend less on the seed.
MORE_DRAWS_ROWS, MORE_DRAWS = 2_000, 2.0
N_SPLITS = 4  # the ways in which the rows are split into a half that chooses and one that judges
N_HALVES = 2 * N_SPLITS
MIN_CELL_ROWS = 2  # of a stored context or key: with one, it would be a copy of that row

# Binning

MAX_VALUES = 32  # of a category on its axis; the rarest values share the last code
MAX_MDL_CUTS, MDL_CANDIDATES = 64, 1024  # cuts where the class changes, and the places tried
_TAIL = np.geomspace(0.0007, 0.05, 26)[:-1]  # ever finer steps, since rare values tell a lot
QUANTILES = np.concatenate([_TAIL, np.linspace(0.05, 0.95, 136), 1 - _TAIL[::-1]])
INFORMATION_BINS = 5  # of a number, when its information is measured

# Networks

NETWORK_WORK, NETWORKS = 720_000, (4, 16)
NETWORK_TABLES, NETWORK_CELLS = 1024, 3_000_000  # at most; the rarest contexts go first
N_PARENTS, NETWORK_BINS = 4, 6
# An axis comes next in a network with odds of its information to a power: the square of the rows
# over this many, within limits. A surer order makes a row's reasons depend less on the seed.
ORDER_POWER_ROWS, ORDER_POWERS = 1_500, (1, 100)
N_HUBS = 128  # the most informative axes, which alone can be parents
PAIR_ROWS, PAIR_CELLS = 5_000, 1 << 23  # that measure the dependence among those
TUNING_ROWS = 1_000  # that choose the strengths of back-off
MAX_LINES = 500_000  # of the networks' tables, and of the chains', which bounds the model file
MAX_CHANNELS = 256  # the axes past these share one weight

# Chains

CHAIN_WORK, CHAINS_PER_HALF = 120_000, (2, 8)
CHAIN_CELLS = 2_000_000
N_LINKS, LINK_CANDIDATES = 16, 16
N_THRESHOLDS = 64  # the quantiles of a number that a link may cut at, beside its MDL cuts
SEARCH_ROWS = 3_000  # each chain is chosen on half of them
POSTERIOR_FLOOR = 0.01  # added to a chain's posteriors, over all classes, so that none has a veto

# Densities, each as (dimensions, classes times dimensions squared, ridge on the variances)

DENSITIES = {
    "linear": (256, 2_000_000, 0.01),
    "quadratic": (128, 250_000, 0.01),
    "mixtures": (32, 220_000, 0.02),
}
# With more rows than this, a density takes fewer dimensions for the same work, though never fewer
# than there are numbers. The other members then learn the categories better.
DENSITY_ROWS = 20_000
CLASS_POOLING = 0.03  # the share of the pooled scatter that is added to a class's own
COMPONENT_POOLING_ROWS = 20  # the same for a mixture's component, as a number of rows
MIXTURE_WORK, MIXTURE_PAIRS = 60_000, (2, 2)
MIXTURE_NUMBER_SHARE = 0.7  # of the numbers that each mixture reads
MAX_COMPONENTS, COMPONENT_ROWS = 8, 15  # of a class, and the rows that each needs
CLUSTERING_ROWS = 2_000  # of a class

# Naive terms

TEXT_STRENGTHS = 4.0 ** -np.arange(5)  # what the words' pseudo-counts may be multiplied by
NAIVE_TUNING_CELLS = 1 << 15  # rows times classes that choose a strength
NEW_VALUE_STRENGTH = 4.0  # for a value that an update adds, so that its first few rows count little

# Words weighed together

WORD_ENTRIES = 1 << 23  # uses of n-grams in the rows that are learned from
WORD_CELLS = 1 << 22  # n-grams times classes; the rarest n-grams go first
WORD_BLOCKS = 5  # of rows, each of which one regression is fitted without
WORD_PASSES, WORD_WORK = 16, 5e9  # over its rows; at most so many n-grams times classes in all
WORD_LEARNING_RATES, WORD_TUNING_ROWS = (1.6, 0.4, 0.1, 0.025), 2_000

# Stacking

STACKING_ROWS, STACKING_CELLS = (250, 12_000), 1 << 17  # rows, and rows times classes
MEMBER_PENALTY = 3.0  # on the square of a member's weight less its usual one
# That on a channel's weight less its member's is this, or so much a row if that is more. Correlated
# features would otherwise trade their weights by chance.
CHANNEL_PENALTY, CHANNEL_PENALTY_BY_ROW = 20.0, 0.02
OFFSET_PENALTY = 1.0
# A member must save a share of the loss that rises with the rows towards this, and is half of it
# at so many rows. Its time grows with them, and its gain is measured more surely.
MEMBER_PRICE, HALF_PRICE_ROWS = 0.002, 200_000
MIN_NATS = 5.0  # that a correcting member must save over its held-out rows, to beat chance

# The trees' axes

TREE_AXES, ENCODED_CATEGORIES = 512, 32  # the most informative that the trees read, and encode
TREE_BINS, BIN_ROWS = (32, 254), 40  # of a number, and the rows that make one more
ENCODED_BINS, CUTTING_ROWS = 64, 8_000
ENCODED_CLASSES = 4  # the commonest classes, whose target encodings get axes
ENCODING_STRENGTH = 10.0  # the rows that the classes' overall shares count for
MAX_KEYS = 100_000  # of one target encoding
N_WORDS, MIN_WORD_ROWS = 16, 10  # of each text: so many of the commonest and the most telling
MIN_CODES, MIN_CODE_ROWS = 8, 3  # the values of a number that may be a code, and the rows of each
N_BANDS = 4  # of a number in a pair of keys
GRID_NUMBERS, GRID_CELL_ROWS = 8, 12  # whose pairs are also tried as fine grids, with such cells
MAX_SLOPE_SCORE = 2.0  # standard deviations, past which a slope is flat

# Screening derived axes by a pilot's residuals

MIN_Z = 4.0  # standard errors by which a candidate must beat chance
MAX_CHOSEN, SHORTLIST = 12, 48  # of each sort, and those that are judged again after each choice
NUMBER_PAIRS = 120  # chosen by their information, and half as many by their correlation
SCREENING_BINS = 32
SCREENING_CELLS, MIN_SCREENING_ROWS = 1 << 23, 4_000  # candidates times rows, and rows
PAIRED_KEYS, N_SLOPES = 16, 6  # the keys that are tried in pairs, and the numbers as their slopes
# A pilot's weight on the other members' scores, and its rate. The first fits what trees can, so
# that screening sees the rest. The second measures a small gain better.
SCREENING_PILOT, JUDGING_PILOT = (0.6, 0.3), (1.0, 0.15)
PILOT_TREES, PILOT_HELD_OUT = 60, 0.2
PILOT_CELLS, MIN_PILOT_ROWS = 120_000, 10_000  # rows times outputs, and rows
PILOT_RESOLUTION = 0.01  # the least share of the loss that so many cells can measure

# Boosting

MAX_TREE_CLASSES = 64
MIN_TREE_ROWS, MIN_NATS_LEFT = 250, 15.0  # with fewer rows or less loss, no pilot could show a gain
# The pilots must save a share of the loss: a price like a member's, plus a part of what counting
# the rows past STRUCTURE_ROWS has saved at far less cost, plus a few nats, less what full runs save
# beyond any pilot. The trees get no rows at that saving, and all of the sample at twice it.
TREE_PRICE, TREE_HALF_PRICE_ROWS = 0.005, 200_000
COUNTING_CREDIT, PILOT_SHORTFALL, MIN_PILOT_NATS = 0.1, 0.0035, 2.0
RUN_WORK, RUN_PAIRS = 260_000, (1, 2)  # the work is in rows times outputs times runs
LEARNING_RATE, MAX_LEARNING_RATE = 0.11, 0.32
RATE_DOUBLING_ROWS = 200_000  # the rate is twice as high with so many rows
CLEAN_LOSS_SHARE = 0.09  # of the prior's loss: the rate rises as the others leave less than this
INIT_SCORE_WEIGHT = 0.6  # of the other members' scores in those that every second run starts from
# On a long table the runs start from those scores whole, if only such a pilot saves anything. They
# go half of the way with so many rows.
TRUST_HALF_ROWS = 50_000
L2_STRENGTH = 10.0  # the curvature that a parent's value counts for in its child's
ROW_SHARE, MAX_TREE_ROWS = 0.4, 60_000  # that one tree sees
ERROR_SAMPLING = 0.7  # the part of those rows that is drawn in proportion to their errors
AXIS_SHARE, MAX_TREE_AXES = 0.5, 32
SPLIT_BINS = 128  # a round of trees may cut an axis at so many places, drawn at random
# The first trees make no split that chance would explain, and see all axes if these are few. So
# where a few strong effects are all there is, a run ends before it has fitted noise.
MIN_SPLIT_GAIN, N_TREES_WITH_MIN_GAIN, FEW_AXES = 6.0, 80, 8
ROUND_TREES, PATIENCE = 10, 3  # between two looks at the held-out loss, and rounds with no gain
# The mean of runs overfits later than one, so this many times the best number of trees are kept.
# The trees past the first ones count apart, since they alone can fit noise.
OVERSHOOT = 1.3
ROUND_PRICE = 5e-5  # the mean log loss that a round must save
STOPPING_ROWS = 20_000  # of a run, that say when to stop
MAX_TREES, MAX_TREE_VALUES = 1_500, 1 << 22  # in a run, and the nodes' values in all runs
