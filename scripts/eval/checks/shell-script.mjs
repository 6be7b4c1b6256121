import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { assert, read } from "./support.mjs";

// A gzip that fails part-way on one file's content, however it is given that file.
const tools = mkdtempSync(resolve("../tools-"));
const failingGzip = `#!/bin/sh
PATH=\${PATH#*:}
for last; do :; done
if [ -f "$last" ]; then grep -q poison "$last" || exec gzip "$@"
else cat > "$0.input"; grep -q poison "$0.input" || exec gzip "$@" < "$0.input"
fi
echo partial; exit 1
`;
writeFileSync(join(tools, "gzip"), failingGzip, { mode: 0o755 });

function archive(names) {
  const folder = mkdtempSync(resolve("../logs-"));
  const [from, to] = [join(folder, "my logs"), join(folder, "old logs")];
  mkdirSync(from);
  for (const name of names) writeFileSync(join(from, name), name);
  const env = { ...process.env, PATH: `${tools}:${process.env.PATH}` };
  const run = spawnSync(resolve("archive-logs.sh"), [from, to], { cwd: folder, env, encoding: "utf8" });
  assert.ifError(run.error);
  return {
    said: [run.status, run.stdout.trim()],
    stderr: run.stderr,
    left: readdirSync(from).sort(),
    archived: () => readdirSync(to).sort(),
    unpack: (name) => String(gunzipSync(readFileSync(join(to, name)))),
  };
}

assert.match(read("archive-logs.sh"), /^#!\s*(\/bin\/|\/usr\/bin\/env )sh\b/, "it is no longer a script for sh");

const awkward = ["a b.log", "c\\d [1].log"];
const usual = archive([...awkward, "keep.txt"]);
assert.deepEqual([usual.said, usual.left], [[0, "archived 2"], ["keep.txt"]], "awkward names are not archived");
for (const name of awkward) assert.equal(usual.unpack(`${name}.gz`), name, "an archive does not hold its log");

const empty = archive([]);
assert.deepEqual([empty.said, empty.stderr], [[0, "archived 0"], ""], "a folder with no logs is not handled quietly");

const failing = archive(["a.log", "poison.log", "z.log"]);
assert.deepEqual(failing.left, ["poison.log"], "after a failure, the wrong logs are left");
assert.deepEqual(failing.archived(), ["a.log.gz", "z.log.gz"], "after a failure, the wrong archives are left");
assert.deepEqual(failing.said, [1, "archived 2"], "after a failure, the status or the count is wrong");
