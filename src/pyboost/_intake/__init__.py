"""The one path from the caller's data to the core's tables, for fit, validation and prediction.

`table` reads any container into `columns`, and `schema` matches them to those seen at fit.
"""
