# Features depend on each other within a group. Leave out groups to have them learned.
data: ../sample_data/play.csv
model: grouped
groups:
  - [Temperature, Humidity]
  - [Outlook, Wind]
