# Naive Bayes as in Zhou's book: maximum likelihood, and Gaussians with the sample variance.
data: ../sample_data/watermelon3.csv
model: nb
alpha: 0
variance: unbiased
