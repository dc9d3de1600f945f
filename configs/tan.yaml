# A tree over the features, with numbers in three bins and back-off smoothing.
data: ../sample_data/watermelon3.csv
model: tan
numeric: quantile
bins: 3
smoothing: backoff
