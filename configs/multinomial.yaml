# Word counts, with pairs of neighbouring words too.
data: ../sample_data/notes.csv
model: multinomial
text: [note]
ngrams: 2
