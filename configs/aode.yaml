# Every feature in turn is the parent, in the rows where its value was seen five times or more.
data: ../sample_data/buys_computer.csv
model: aode
min_count: 5
