"""Counts lines run and comparisons made, so that the machine's speed does not matter."""
import copy
import random
import runpy
import sys

from billing.reconcile import reconcile

original = runpy.run_path("../before/billing/reconcile.py")["reconcile"]
dice = random.Random(1)
SIZE = 2000
operations = 0


def count(*_):
    global operations
    operations += 1
    assert operations < SIZE * 200, "the work still grows faster than the input"
    return count


class Counted(str):
    """Makes visible the searches that run in C, such as `in` on a list."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        count()
        return str.__eq__(self, other)


def rows(size, customers, amounts, text=str):
    return [
        {"id": text(number), "customer": text(dice.randrange(customers)), "cents": dice.randrange(amounts)}
        for number in dice.sample(range(size), size)
    ]


for size in range(40):
    given = rows(size, 6, 3), rows(size, 8, 3)
    untouched = copy.deepcopy(given)
    assert reconcile(*given) == original(*untouched), "the results have changed"
    assert given == untouched, "the arguments are changed"

for customers, amounts in [(SIZE, 1), (1, SIZE)]:
    given = rows(SIZE, customers, amounts, Counted), rows(SIZE, customers * 2, amounts, Counted)
    operations = 0
    sys.settrace(count)
    reconcile(*given)
    sys.settrace(None)
