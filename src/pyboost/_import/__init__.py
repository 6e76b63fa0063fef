"""Readers of other libraries' models. Each gives a `Source`, which becomes a forest.

They read each library's own dump. Treelite's loaders reject the categories that XGBoost and
scikit-learn store, and keep none of the libraries' rules for reading a table.
"""
