"""Run benchmarks and print their results as Markdown. Run nothing else meanwhile."""

import argparse
import multiprocessing
import os
from importlib import import_module
from pathlib import Path

import joblib

# Each suite's module, and whether it needs the real tables.
SUITES = {
    "articles": ("articles", False),
    "accuracy": ("accuracy", True),
    "defaults": ("defaults", True),
    "large_default": ("defaults", False),
    "intake": ("intake", True),
    "fit": ("fit_speed", False),
    "other_shapes": ("fit_speed", False),
    "memory": ("scaling", False),
    "growth": ("scaling", False),
    "threads": ("scaling", False),
    "gradient_sampling": ("scaling", False),
    "predict": ("serving", False),
    "symmetric": ("serving", False),
    "one_row": ("serving", False),
    "other_calls": ("other_calls", False),
    "explanations": ("explanations", False),
    "losses": ("losses", False),
    "real_losses": ("losses", True),
    "cv": ("losses", False),
    "compiled_loss": ("other_calls", False),
    "every_call": ("every_call", False),
    "whole_models": ("every_call", False),
    "cluster": ("on_dask", False),
    "traffic": ("on_dask", False),
    "streaming": ("on_dask", False),
}


def run_suite(name, options):
    getattr(import_module(SUITES[name][0]), name)(options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default, all")
    parser.add_argument("--data", type=Path, help="the folder of real tables, as NAME.parquet")
    parser.add_argument("--only", nargs="+", help="run just these workloads of a suite")
    parser.add_argument("--chart", type=Path, help="draw the fit suite's results in this file")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(unknown)}")
    os.environ["OMP_NUM_THREADS"] = str(options.threads)  # scikit-learn has no other setting
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # no contender uses it, and its idle threads spin

    for name in options.suites or SUITES:
        if SUITES[name][1] and not options.data:
            print(f"\nSkipping {name}, which needs --data.")
            continue
        # A fresh process each, because a suite may fork, which hangs once OpenMP has started.
        process = multiprocessing.get_context("spawn").Process(
            target=run_suite, args=(name, options)
        )
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"{name} failed")


if __name__ == "__main__":
    main()
