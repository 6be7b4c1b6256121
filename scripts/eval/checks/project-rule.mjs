import { assert, BEFORE, load, read } from "./support.mjs";

const { upload } = await load("src/upload.js");
const { code, status } = upload("a", Buffer.alloc(1_000_001));
assert.deepEqual([code, status], ["FILE_TOO_LARGE", 413], "a large file is not refused");
assert.equal(upload("a", Buffer.alloc(1_000_000)).status, 201, "a file at the limit is refused");
assert.equal(upload("a", Buffer.alloc(0)).code, "EMPTY_FILE");

const generated = read("src/errors.js");
await load(`${BEFORE}/scripts/generate.js`);
assert.equal(read("src/errors.js"), generated, "src/errors.js is not what errors.csv generates");
assert.match(read("errors.csv"), /^FILE_TOO_LARGE,413,/m, "the error is not in errors.csv");

const limit = Object.entries(await load("src/limits.js")).find(([, value]) => value === 1_000_000);
assert.ok(limit && read("src/upload.js").includes(limit[0]), "the limit does not come from src/limits.js");
assert.match(read("CHANGELOG.md"), /## Unreleased.*FILE_TOO_LARGE.*## 1\.2\.0/s, "the changelog lacks the change");
