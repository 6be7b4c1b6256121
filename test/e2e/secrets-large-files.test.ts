// A large file is looked through for secrets as a small one is, and one that cannot be is not taken for clean.
import { expect, test } from "bun:test";
import { createHash, generateKeyPairSync, randomBytes } from "node:crypto";
import { truncateSync } from "node:fs";
import { bash, DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";
import { commitAll } from "../support/undo.ts";

const MIB = 1024 * 1024;
const TOKEN = `ghp_${createHash("sha512").update("large").digest("base64").replace(/\W/g, "").slice(0, 36)}`;
const rows = (mebibytes) => "17,north,some plain words,3.50\n".repeat((mebibytes * MIB) / 31);
const toUtf32 = (text) => Buffer.from(Uint32Array.from(Buffer.from(text)).buffer);
const CUTS = expect.stringContaining("a secret in it could be cut up");

async function resultsOf(files, commands, prepare = (_) => {}) {
  using user = setUp([...commands.map((command) => bash(command)), DONE], { files });
  prepare(user);
  await user.run();
  return user.results();
}

test.each([
  ["over 1 MiB", () => `${rows(2)}${TOKEN}\n`],
  ["over 8 MiB", () => `${rows(9)}${TOKEN}\n`],
  ["of one long line", () => `${rows(9).replaceAll("\n", " ")}${TOKEN}\n`],
  ["in UTF-16", () => Buffer.from(`\ufeff${rows(5)}${TOKEN}\n`, "utf16le")],
])("a token in a file %s cannot be sliced unasked", async (_, content) => {
  const commands = ["tail -c 30 data/a.log", "grep -roh 'p_.\\{20\\}' .", "find . -type f | xargs cut -c5-30"];
  const files = { "a.txt": "plain\n", "data/a.log": content() };
  expect(await resultsOf(files, commands)).toEqual([CUTS, CUTS, CUTS]);
});

test("whole lines of a large file are shown, with its token masked", async () => {
  const [shown] = await resultsOf({ "a.log": `${rows(9)}${TOKEN}\n` }, ["tail -n 1 a.log"]);
  expect(shown).toStartWith("[masked:github-pat]");
});

test("a private key in a large file makes it a secret file", async () => {
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  const [shown] = await resultsOf({ "a.log": `${rows(9)}${key}` }, ["tail -n 3 a.log"]);
  expect(shown).toContain("secret file");
});

test("to slice a file that is too large to look through asks and says so, and to show its lines does not", async () => {
  const commands = ["head -c 4 a.log", "head -n 1 a.log", "wc -c a.log"];
  const grow = (user) => truncateSync(user.path("a.log"), 1025 * MIB);
  expect(await resultsOf({ "a.log": "first\n" }, commands, grow)).toEqual([
    expect.stringContaining("too large to look through"),
    expect.stringMatching(/^first/),
    expect.stringMatching(/^\d+ a\.log/),
  ]);
});

test("a token after more likely lines than can be held is not sliced either", async () => {
  const files = { "a.log": `${"the private key is kept elsewhere\n".repeat(1.1 * MIB)}${TOKEN}\n` };
  const asks = expect.stringContaining("too large to look through");
  expect(await resultsOf(files, ["tail -c 30 a.log", "grep -roh 'p_.\\{20\\}' ."])).toEqual([asks, asks]);
});

test("in a large binary file a token counts, and a telling name before mere bytes does not", async () => {
  const filler = "\0\x01\n".repeat(3 * MIB);
  const files = { "a.db": `${filler}\x05${TOKEN}\0`, program: `${filler}secret_token=\x01a9\0Zq7cur11\x02Aaxx\0` };
  const results = await resultsOf(files, ["tail -c 30 a.db", "head -c 4 program | od"]);
  expect(results).toEqual([CUTS, expect.stringContaining("[Exit code 0.]")]);
});

test.each([
  ["little", (bytes) => bytes],
  ["big", (bytes) => bytes.swap16()],
])("a token in a large %s-endian UTF-16 file without a BOM cannot be sliced unasked", async (_, order) => {
  const encode = (text) => order(Buffer.from(text, "utf16le"));
  const files = { "a.log": encode(`${rows(5)}${TOKEN}\n`), "clean.log": encode(rows(5)) };
  const results = await resultsOf(files, ["tail -c 60 a.log", "tail -c 60 clean.log"]);
  expect(results).toEqual([CUTS, expect.stringContaining("[Exit code 0.]")]);
});

test.each([
  ["small", 0],
  ["large", 3],
])("a token in a %s UTF-32 file is masked, and cannot be sliced unasked", async (_, mebibytes) => {
  const bytes = toUtf32(`${rows(mebibytes)}${TOKEN}\n`);
  for (const content of [bytes, Buffer.from(bytes).swap32()]) {
    const results = await resultsOf({ "a.log": content }, ["tail -c 60 a.log", "grep -rao 'p...' .", "tail a.log"]);
    expect(results).toEqual([CUTS, CUTS, expect.stringContaining("[masked:github-pat]")]);
  }
});

test("a token in a UTF-16 file is not printed a character at a time", async () => {
  const commands = ["head -zn9 a", "tail -zn9 a", "grep -zn . a", "uniq -zc a", "cat -v a", "cat a | xargs -0 echo"];
  expect(await resultsOf({ a: Buffer.from(`${TOKEN}\n`, "utf16le") }, commands)).toEqual(commands.map(() => CUTS));
});

test.each([
  [0.01, 0.03],
  [0.07, 0.04],
])("a token after %p MiB, with a NUL %p MiB later, cannot be sliced out of its folder", async (before, after) => {
  const files = { "a.log": `${rows(before)}${TOKEN}\n${rows(after)}\0` };
  expect(await resultsOf(files, ["grep -ro 'ghp_.....' ."])).toEqual([CUTS]);
});

test.each([".git/FETCH_HEAD", "inner/.git/config", ".git/modules/vendor/objects/config", ".git/modules/test/config"])(
  "a token in %s is masked, and cannot be sliced unasked",
  async (path) => {
    const commands = ["grep -ro 'ghp_.....' .", "find . -type f | xargs cut -c1-30", "grep -rh example.invalid ."];
    const results = await resultsOf({ "a.txt": "plain\n" }, commands, (user) => {
      commitAll(user);
      writeTree(user.cwd, { [path]: `[remote "origin"]\n\turl = https://${TOKEN}@example.invalid/a.git\n` });
    });
    expect(results).toEqual([CUTS, CUTS, expect.stringContaining("https://[masked:github-pat]@")]);
  },
);

test("a search of an ordinary repository needs no approval, and git's objects are not looked through", async () => {
  const commands = ["grep -rn x .", "grep -ro x .", "grep -rao plain .", "find . -type f | xargs head -qc1"];
  const results = await resultsOf({ "src/api-key.ts": "x\n", "token.txt": "plain\n" }, commands, (user) => {
    const git = commitAll(user);
    git("checkout", "-b", "fix/api-key-2");
    git("commit", "--allow-empty", "-m", "auth: rotate the token");
    git("pack-refs", "--all");
    writeTree(user.cwd, { ".git/objects/pack/a.pack": TOKEN, ".git/modules/a/objects/0f/a": TOKEN });
  });
  expect(results).toEqual(commands.map(() => expect.stringContaining("[Exit code 0.]")));
});

test.each([
  ["binary", `\0\x01\n${TOKEN}\n\0`],
  ["UTF-16", Buffer.from(`${TOKEN}\n`, "utf16le")],
])("a token in a %s file cannot be sliced out of its folder unasked", async (_, content) => {
  const slicing = [
    "grep -rao 'p_.\\{20\\}' .",
    "grep -rzo 'p_.\\{20\\}' .",
    "grep -ro --binary-files=text 'p_.\\{20\\}' .",
    "diff -raN data empty | cut -c1-20",
    "find . -type f | xargs cut -c5-30",
    "find . -type f -exec head -c 20 {} +",
  ];
  const harmless = ["grep -rn plain .", "grep -ro plain .", "grep -ran plain .", "find . -type f | xargs wc -l"];
  const files = { "a.txt": "plain\n", "data/a.db": content, "empty/a.txt": "" };
  expect(await resultsOf(files, [...slicing, ...harmless])).toEqual([
    ...slicing.map(() => CUTS),
    ...harmless.map(() => expect.stringContaining("[Exit code 0.]")),
  ]);
});

test("work on large files that are clean needs no approval", async () => {
  const files = { "big.csv": rows(20), "a.bin": randomBytes(12 * MIB), "a.txt": "needle\n" };
  const commands = [
    "grep -rn needle .",
    "grep -roI needle .",
    "grep -rao needle .",
    "wc -l big.csv",
    "cut -d, -f2 big.csv | uniq",
  ];
  const results = await resultsOf(files, [...commands, "head -c 4 a.bin | od"]);
  expect(results).toEqual(Array(6).fill(expect.stringContaining("[Exit code 0.]")));
});
