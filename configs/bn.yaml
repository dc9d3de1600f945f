# Your own graph, as pairs of parent and child. Leave out edges to have it learned.
data: ../sample_data/play.csv
model: bn
edges:
  - [Outlook, Temperature]
  - [Outlook, Humidity]
  - [Temperature, Humidity]
