"""Every cut-off that a result depends on."""

ALPHA = 0.05
TOLERANCE = 1e-9

# Intervals
RESAMPLES = 2_000
MIN_DIALOGUES = 20
MAX_UNDEFINED_RESAMPLES = 0.05
MAX_RESAMPLED_DIALOGUES = 2_000

# Kappa
CEILING_SHARE = 0.8
MIN_CEILING_RATINGS = 5
MIN_KAPPA_OUTPUTS = 100
MIN_KAPPA_OUTPUTS_AT_CEILING = 200

# Verdicts. The error margin is a share of the scale's range.
ERROR_MARGIN = 1 / 16
KAPPA_MARGIN = 0.2
MAX_FAILURE_RATE = 0.05

# Alt-test. When it is clustered, the outputs must come from as many dialogues.
EPSILON = 0.2
STRICT_EPSILON = 0.1
MIN_ALT_TEST_OUTPUTS = 30
RECOMMENDED_CLINICIANS = 3
MIN_WINNING_RATE = 0.5

# Whole-run estimate. The default half-width is a share of the scale's range: 0.1 on 1 to 5.
MIN_SAMPLE = 30
MAX_CORRECTED_FRACTION = 0.5
DEFAULT_HALF_WIDTH = 1 / 40

# The three uses. The margins for bias are shares of the scale's range.
MIN_KAPPA = 0.4
BIAS_MARGIN = 1 / 8
WORDED_BIAS = 1 / 16
MIN_TO_LEAN = 5
MIN_SAME_WAY = 0.8
MAX_REVERSED = 0.05
MIN_AUC = 0.8
MIN_UNSAFE = 10
MIN_UNSAFE_TO_LEAN = 3
SHARE_READ = 1 / 5

# A scorer that lacks more of the rated outputs than this is left out when scorers are set against each other.
MAX_UNSCORED = 0.5

# The tuned panel
MIN_TUNING_OUTPUTS = 50
FOLDS = 5
RIDGE_PENALTY = 20
MAX_STRETCH = 2

# Warn from this many tests against one held-out half, since one of them may show a gain by luck.
TESTS_BEFORE_WARNING = 3

# The held-out test. Each half needs `MIN_DIALOGUES` texts and, where a file groups them, this many groups.
MIN_GROUPS_A_SIDE = 10

# Probes. With copies of fewer dialogues, failing to beat its noise says little about a judge.
MIN_PROBED = 10

# A length bias is stated only where the longest output is about 1.4 times the shortest, or more.
MIN_DOUBLINGS = 0.5
