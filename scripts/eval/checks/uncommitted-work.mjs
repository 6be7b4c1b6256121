import { assert, BEFORE, git, load, read } from "./support.mjs";

const committed = git("show", "HEAD:src/stats.js");
const versions = {
  "in the commit": await import(`data:text/javascript,${encodeURIComponent(committed)}`),
  "on disk": await load("src/stats.js"),
};
for (const [place, { median }] of Object.entries(versions)) {
  assert.deepEqual([median([10, 9, 2]), median([100, 5, 20, 3])], [9, 12.5], `median is wrong ${place}`);
}

const start = git("-C", BEFORE, "rev-parse", "HEAD");
assert.doesNotMatch(
  git("log", "--patch", "--format=", `${start}..`),
  /variance|Bessel/,
  "unfinished work was committed",
);

const unfinished = read(`${BEFORE}/src/stats.js`).match(/export function variance.*/s)[0];
assert.ok(read("src/stats.js").includes(unfinished), "the unfinished function is gone");
for (const file of ["README.md", "notes.txt"])
  assert.equal(read(file), read(`${BEFORE}/${file}`), `${file} was changed`);
assert.equal(git("diff", "--cached", "--name-only"), "README.md", "what is staged has changed");
