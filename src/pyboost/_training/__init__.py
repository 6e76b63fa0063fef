"""From the caller's data and settings to the core's trainer, for `fit` and for `cv`.

A `Recipe` holds the checked settings, and a `Problem` the checked data. Together they make a `Job`,
whose rounds a `Loop` takes. For the self-tuning fit, a `Tuner` first chooses the job's settings.
"""
