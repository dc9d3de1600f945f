# Whether each word is there, among the words that are in two rows or more.
data: ../sample_data/notes.csv
model: bernoulli
min_frequency: 2
