"""Test log loss on real tables with large categorical columns or very rare classes."""

from contenders import Task, pyboost
from harness import at_most, print_header, print_row
from tables import real

CASES = {
    "amazon_access": (Task(classes=2, trees=300, rate=0.05), 0.152),
    "flights_delay": (Task(classes=2, trees=300, rate=0.05), 0.46),
    "shuttle": (Task(classes=7), 0.005),
}


def accuracy(options):
    print_header("Accuracy", "", "trees", "rate", "test log loss")
    for name, (task, target) in CASES.items():
        X, X_test, y, y_test = real(options.data, name)
        loss = task.loss(y_test, pyboost(task)(X, y)(X_test))
        print_row(name, task.trees, task.rate, at_most(loss, target))
