# The two measurements share a Gaussian in each class. The categories add naive terms.
data: ../sample_data/watermelon3.csv
model: qda
shrinkage: 0.1
