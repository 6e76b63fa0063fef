"""From the caller's data and settings to the core's trainer, for `fit` and for `cv`.

`given` gathers the arguments, `rows` reads what goes with each row, `objective` and `metrics` read
what is minimised and watched, and `loop` takes the rounds.
"""
