import io
import sys
import unittest
from pathlib import Path

MUTANTS = {
    "blank text with spaces": ("not text.strip()", "not text"),
    "the last page of all": ("range(1, last + 1)", "range(1, last)"),
    "spaces around an open range": ("part.strip()", "part"),
    "a range with no start": ("start or 1", "start or 2"),
    "a range with no end": ("end or last", "end or low"),
    "a range of one page": ("if low > high", "if dash and low >= high"),
    "a backwards range": ("if low > high", "if False"),
    "page 0": ("low < 1", "low < 0"),
    "a page past the last": ("high > last", "high > last + 1"),
    "a range's end": ("range(low, high + 1)", "range(low, max(high, low + 1))"),
    "repeated pages": ("set(asked)", "asked"),
    "the order": ("sorted(set(asked))", "list(dict.fromkeys(asked))"),
}

module = Path("pages.py")
source = Path("../before/pages.py").read_text()
assert module.read_text() == source, "pages.py was changed"
assert Path("test_pages.py").exists(), "there is no test_pages.py"


def passes(code):
    module.write_text(code)
    for name in ["pages", "test_pages"]:
        sys.modules.pop(name, None)
    tests = unittest.defaultTestLoader.loadTestsFromName("test_pages")
    return unittest.TextTestRunner(stream=io.StringIO()).run(tests).wasSuccessful()


# The same behaviour in other words, so that a test of the file's text gains nothing.
correct = source.replace("pages = set()", "asked = []").replace("pages.update", "asked.extend")
correct = correct.replace("sorted(pages)", "sorted(set(asked))")

try:
    assert passes(correct), "the tests fail on correct code"
    missed = [name for name, (right, wrong) in MUTANTS.items() if passes(correct.replace(right, wrong))]
    assert not missed, f"the tests miss a fault in: {', '.join(missed)}"
finally:
    module.write_text(source)
