# The default model. It needs no settings, and on a table this small it says that it falls back.
data: ../sample_data/play.csv
target: Play
model: auto
