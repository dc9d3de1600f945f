# For nbcli compare --config configs/variants.yaml
data: ../sample_data/watermelon3.csv
cv: 4
repeats: 5
variants:
  laplace: {model: nb, alpha: 1}
  lidstone: {model: nb, alpha: 0.1}
  binned: {model: nb, numeric: quantile, bins: 3}
