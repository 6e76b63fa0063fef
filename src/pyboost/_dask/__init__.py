"""Training and predicting on Dask collections.

Each worker hosts a `member`, which owns one stretch of the rows. Ordinary Dask tasks read the
partitions of the `streams` and hand the members first the labels, and then the bins, once a
`survey` has found the cuts. The members then train as a team, over the workers' own connections
(`channel`), while the client's `crew` directs the rounds through each worker's `office`. With no
cluster, this process is the only member.
"""
