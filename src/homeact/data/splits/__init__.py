"""Group-disjoint training and test folds, and the measurement of leakage between them."""
