# Going out on a bad day costs 5, staying in on a good one 1, and asking someone 0.3.
data: ../sample_data/play.csv
model: nb
priors: {"Yes": 0.5, "No": 0.5}
costs:
  "No": {"Yes": 5, ask: 0.3}
  "Yes": {ask: 0.3}
