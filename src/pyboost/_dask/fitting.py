"""Where a fit on Dask begins: what it refuses, and whether it has a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from dask.base import get_scheduler

from pyboost import _file
from pyboost._dask.crew import Solo
from pyboost._dask.dealing import Dealer
from pyboost._training.given import Given
from pyboost._training.problem import Problem
from pyboost._training.recipe import Recipe
from pyboost._training.targets import Relevances


def _refuse_on_dask(recipe: Recipe, earlier: _file.Contents | None) -> None:
    if earlier is not None:
        raise TypeError(
            "init_model cannot be used with a Dask collection, whose bins are too coarse for the "
            "earlier trees: pass its predict_raw as base_margin, or resume from a Checkpoint"
        )
    if recipe.tunes and recipe.unchecked["cv"] is not None:
        raise TypeError("cv cannot be used with a Dask collection: the fit tunes on one hold-out")


def _refuse_on_cluster(recipe: Recipe, given: Given) -> None:
    metrics = recipe.unchecked["eval_metric"]
    refused = {
        "BoostRanker": isinstance(recipe.targets, Relevances),
        "a custom objective": recipe.objective.custom is not None,
        "an eval_metric function": any(
            map(callable, metrics if isinstance(metrics, list | tuple) else [metrics])
        ),
        "groups": given.groups is not None,
    }
    if name := next((name for name, applies in refused.items() if applies), None):
        raise TypeError(
            f"{name} cannot be distributed, since it needs rows together in one process. With no "
            "Client, the collection streams through this process, and it can be used"
        )


@contextmanager
def _client() -> Iterator[Any]:
    """The client that Dask would compute with, or None."""
    client = getattr(get_scheduler(), "__self__", None)
    if "distributed" not in sys.modules or not isinstance(
        client, sys.modules["distributed"].Client
    ):
        yield None
        return
    if client.asynchronous:
        raise TypeError("an asynchronous Client cannot be used, since fit waits for its result")
    from distributed import get_worker, worker_client

    try:
        get_worker()
    except ValueError:
        is_task = False
    else:
        is_task = True
    # A task must give up its thread, which the fit's own tasks may need.
    with worker_client() if is_task else nullcontext(client) as own:
        yield own


@contextmanager
def open_problem(
    recipe: Recipe, given: Given, sets: list[Given], earlier: _file.Contents | None, model: str
) -> Iterator[Problem]:
    _refuse_on_dask(recipe, earlier)
    with _client() as client:
        if client is None:
            solo = Solo(recipe.settings["threads"])
            Dealer(recipe, [given, *sets], model).deal(solo)
            yield solo.member.problem
            return
        from pyboost._dask.cluster import Cluster
        from pyboost._dask.remote import RemoteProblem

        _refuse_on_cluster(recipe, given)
        cluster = Cluster(client)
        try:
            yield RemoteProblem(recipe, Dealer(recipe, [given, *sets], model), cluster)
        finally:
            cluster.dismiss()
