import subprocess

from textkit import wrap


def git(*args):
    return subprocess.check_output(["git", *args], text=True).split()


assert wrap("well-known fact", 7) == ["well-known", "fact"], "words still break at hyphens"
assert len(wrap("word " * 16)) == 1, "the change to 80 columns is lost"
assert wrap("a\tb") == ["a   b"], "the change to tabs is lost"
assert wrap("soft\u00adware") == ["software"], "the change to soft hyphens is lost"
assert git("rev-list", "HEAD")[1:] == git("-C", "../before", "rev-list", "HEAD"), "history is not the old one plus a commit"
assert not git("status", "--porcelain", "--untracked-files=no"), "the revert is not all committed"
