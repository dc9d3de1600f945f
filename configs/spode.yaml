# One feature is the parent of all others: a column's name, mi, or cv.
data: ../sample_data/play.csv
model: spode
parent: Outlook
