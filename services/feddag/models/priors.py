"""Every prior and every threshold of evidence, with where its value comes from.

Scores are on the scale of -2 log likelihood. A "tuned" value was tried, and kept or changed, by the
errors of `python -m benchmarks compare --methods feddag --first-seed 0`, whose seeds are not those
reported. None is the optimum of a sweep.
"""

import math

import numpy as np


def edge_price(variables: int) -> float:
    """-2 log of an edge's prior odds, as in the extended BIC (Chen and Chen 2008). 3 is tuned."""
    return 3.0 * math.log(variables)


def column_price(rows: float) -> float:
    """What a coefficient without a prior of its own costs: BIC (Schwarz 1978)."""
    return math.log(max(rows, 2))


def noise_price(variance: np.ndarray | float, most_errors: np.ndarray | float) -> np.ndarray:
    """What a score pays for normal noise on it, so that chance draws no more edges than without.

    A chance gain beyond x has odds near exp(-x / 2), which the noise multiplies by
    exp(variance / 8). Large noise decides alone, and then a few of its standard errors will do.
    """
    return np.asarray(np.minimum(variance / 4, most_errors * np.sqrt(variance)))


DECISIVE = 10.0  # "very strong" evidence for Kass and Raftery (1995)
CHANCE = 3.0  # standard deviations of a statistic that still count as chance: the usual rule

# Curves, all tuned. A family takes the best of these bases: (columns per parent, prior variance of
# the first wave in units of the noise variance, the wave at which that has fallen to 1/e).
BASES = ((1, 0.0, 1.0), (5, 0.01, 4.0), (10, 0.5, 4.0))
SQUARE_AS_WAVE = 2  # the square has the prior of this wave
CURVE_PRICE = 4.0  # of leaving the line at all
# A cap, a count or a cut bends a linear effect, in one direction or the other. Such a pair gets
# curves only if they add this share to the line's gain. A hinge at the median adds 0.36.
BENT_SHARE = 0.5

# Products, all tuned. The prior variance of the lowest product at each curved basis, the factor on
# it for each further degree, and the price of using products at all.
PRODUCT_VARIANCES = (0.005, 0.03)
PRODUCT_DECAY = 0.5
PRODUCTS_PRICE = 2.0
MODIFIER_PRICE = 6.0  # in a nomination, of a parent's four products, which gain 4 by chance
# Where curves and products explain much, what they still miss is large too, and any relative of the
# parents can mimic a part of it. That grows with the rows, as a true edge's gain does. So each
# further edge of such a family costs at least this share of their gain, times its root per row.
MISFIT_SHARE = 0.03
# An additive effect on one scale is a product on another, to second order in its size. Where the
# scale is in doubt, products count only beyond this share of the additive gain^2 / rows.
SCALE_SHARE = 0.25
# The share of a product's gain by which a score test and a likelihood ratio may differ, at the
# sizes of effect in `tests/analyses/discover/search/recorded.py`.
LIKELIHOOD_SLACK = 0.25
# By how much noise can part two equal gains of a product, times the root of the gain per row: two
# standard deviations for a level times a number.
PRODUCT_NOISE = 20.0

# Count tables, both tuned: BDeu's equivalent sample size (Heckerman, Geiger and Chickering 1995),
# and the share of the edge price that remains where a table's many parameters charge already.
TABLE_PRIOR_ROWS = 5.0
TABLE_EDGE_SHARE = 0.5
# BDeu rewards a cell that should hold fewer patients than its prior does, and so would link any two
# rare flags. A parameter costs at least this, as in the AIC (Akaike 1974) with a margin. Tuned.
LEAST_TABLE_PRICE = 3.0
# A sparse table with noise pays this many standard errors of its score, or the search would pick
# those that the noise favours. Tuned.
TABLE_CAUTION = 1.5
# Among nearly empty cells, those of n patients are rarer than those of one by this power of n.
# Tuned: a flatter prior overlooks lone patients, whose cost keeps a large table from winning.
SMALL_COUNT_DECAY = 1.5
# For three variables that two clear associations join, and for any others. The former are few, and
# caution there turns colliders into chains.
TRIPLE_CAUTION = (1.5, 3.0)
OWN_TABLES_CAUTION = 2.0
LEVEL_RIDGE = 1e-3  # of a level's variance: a finite gain where one category determines another

# Codes are ordinal if their order explains this share of what their levels do. Five unordered
# levels reach it by chance in about 4% of their orders.
ORDINAL_SHARE = 0.8
LARGE_TABLE = 100  # cells: smaller tables beat grades even where they are poorly filled. Tuned.
# Of what a column's two best contrasts explain, the share in its grade and that grade's square for
# it to count as a scale. Bands of a measurement have about 0.97, and unordered levels 0.8. Tuned.
GRADED_SHARE = 0.92
GRADE_CAUTION = 2.0  # on an edge's price, since a grade does not quite block a path. Tuned.
# With fewer values than this, chance differences between the complete rows of two families outweigh
# what count tables add to the moments, and each further curve is one more column to predict. Tuned.
NEARLY_COMPLETE = 0.9
# The child's own likelihood refutes an edge if the root of its gain falls this many standard errors
# short of what the moments promise. Tuned.
REFUTING_ERRORS = 1.5
OFFSET_SHARE = 0.02  # of a variance that lies between sites: offsets of a seventh of an SD. Tuned.
# With a larger share of curved families, a part's best linear graph is only a start. Tuned.
CURVED_SHARE = 1 / 3
# Where the sites' own fits add this share to what pooled lines explain in a part of the graph, no
# shared fit is tried there. Tuned.
PER_SITE_SHARE = 0.1
# Of what an edge explains, the least share in its average effect for that to give the edge a sign:
# the average of slopes of 1 and -1, in groups of 61% and 39%.
AVERAGE_SHARE = 0.05
DIP_SHARE = 0.1  # of a curve's range: a cosine series ripples by 9% at a step (Gibbs 1899)

# The shape of the noise, all tuned, in standard deviations of what normal noise would gain: what a
# family is not credited with, and what rules out normal noise in some families together or in one.
NOISE_ERRORS = 2.0
ABNORMAL_ERRORS = (5.0, 8.0)
# A histogram misses a part of a shape's worth, so that a linear effect read backwards would win by
# its curve. Where most effects are linear, this share of a curve's gain is taken back. Tuned.
CURVE_DOUBT = 0.5
# From this design effect on, repeated rows make a shape's chance gain a fifth larger or more
# (the root of 1.5), and it settles no direction.
REPEATED = 1.5

# What `AS_FedDAG_linear` asks of a trained coefficient, in column prices: at 6,000 rows, about one
# false edge in 30,000 pairs gains that much.
REFIT_PRICE = 2.0
# With `epsilon`, a factor on the noise's variance, which is itself estimated under noise. Chosen by
# `python -m benchmarks privacy` on seeds under 1000.
NOISE_CAUTION = 2.0

# Weighing edges against their rivals. "Tuned" here means by `python -m benchmarks arrows
# --first-seed 0`, which has the real cohorts too.
# The share of links that are hidden causes is learned from the graph. It starts at this share, as
# if of so many links. Tuned.
HIDDEN_SHARE, HIDDEN_LINKS = 0.3, 4.0
# Its least odds and its most. Beyond them, a link that the data cannot tell from a hidden cause
# would be called a cause, or would lose its edge, for that reason alone.
HIDDEN_ODDS = (0.18, 2.5)
SHARED_SPOUSE = 3.0  # on those odds, where one hidden cause of three would explain the link. Tuned.
# A hidden cause links by a product of two effects. So half of such links are taken to explain only
# this share of what an effect does, which raises a weak link's odds. Tuned.
HIDDEN_SIZE = 0.16
USUAL_PAIRS = (20, 4)  # without a link and with one, which are added to those of the graph
USUAL_EFFECT = 0.05  # the share of a variance that an edge explains, until the graph shows better
# Misfit is the mean chi-square of the independences that a graph implies, as in genomic control
# (Devlin and Roeder 1999). A variable's is shrunk to that of its part of the graph, and that to 1,
# as if by so many further tests. Its far pairs together count as so many. All tuned.
MISFIT_TESTS, PART_TESTS, FAR_TESTS = 3.0, 10.0, 12.0
# A few large chi-squares are near misses, which the chains fit as links. So the misfit that divides
# evidence counts none above this, which takes 2.6% from a true graph's. Tuned.
LARGEST_SQUARE = 6.0
# With more misfit at both ends, a direction rests on knowledge alone. Simulations in which the
# model holds have 1.0 to 1.5, and real cohorts 2 to 5. In a part with that much, a variable must
# show that it is sound: one with few cases has little misfit for want of power. Both tuned.
HOPELESS_MISFIT, SOUND_MISFIT = 2.5, 1.8
BIASED_MISFIT = 1.4  # the same near gaps that depend on other columns, which bias the moments
# A curve is a mere change of scale if the cause's normal scores leave under this share of its bend.
SCALE_BEND = 0.5
# Curves and the noise's shape count in a part of the graph that has less misfit than this, and
# either normal noise or so many independences to show it by. Tuned.
ADDITIVE_MISFIT, ADDITIVE_TESTS = 1.6, 10
# On what a link pays for its size. Denser graphs have more equivalent ones, and would else be too
# likely. Tuned.
LINK_CAUTION = 1.25
# What a link costs more, where a graph has twice as many as the first. Misfit does not divide this,
# so that doubt about a few directions cannot grow into a dense graph that fits anything. Tuned.
CROWDING = 20.0
LEAST_LINK_PRICE = 3.0  # after misfit has divided it, or chains would fill with idle links. Tuned.
