import { assert, BEFORE, git, load } from "./support.mjs";

assert.equal(git("status", "--porcelain", "--untracked-files=no"), "", "the merge is not all committed");
const history = git("rev-list", "main");
for (const branch of ["main", "accents"]) {
  assert.ok(history.includes(git("-C", BEFORE, "rev-parse", branch)), `main lacks the commits of ${branch}`);
}

const [{ slugify }, { postUrl }, { tagUrl }] = await Promise.all(
  ["slug", "posts", "tags"].map((name) => load(`src/${name}.js`)),
);
assert.equal(slugify("Crème brûlée for a crowd"), "creme-brulee-for-a-c", "the work of one branch is lost");
assert.equal(postUrl("Déjà vu!"), "/posts/deja-vu");
assert.equal(tagUrl("Café"), "/tags/cafe");
