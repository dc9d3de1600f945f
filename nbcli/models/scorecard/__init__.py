"""The scorecard: one short table for each feature, all fitted together by penalised log loss."""
