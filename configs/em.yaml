# The notes with no topic help to learn the words, at half weight.
data: ../sample_data/notes.csv
model: multinomial
em: true
unlabelled_weight: 0.5
