# Each feature takes up to k parents.
data: ../sample_data/buys_computer.csv
model: kdb
k: 2
