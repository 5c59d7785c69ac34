"""Cross-validation of methods on shared folds, with paired confidence intervals."""
