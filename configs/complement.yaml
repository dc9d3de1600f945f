# For text whose classes differ much in size.
data: ../sample_data/notes.csv
model: complement
tfidf: true
