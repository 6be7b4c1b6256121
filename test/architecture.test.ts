import { expect, test } from "bun:test";
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { bash, call, DONE, outcomeOf, setUp } from "./support/bmo.ts";
import { scratch, writeTree } from "./support/scratch.ts";

const repository = join(import.meta.dir, "..");
const source = join(repository, "src");

const LAYERS = [
  ["core"],
  ["config"],
  ["providers", "network", "shell", "workspace", "store", "policy"],
  ["analysis"],
  ["agent"],
  ["api", "features"],
  ["frontends"],
  ["app.ts"],
  ["main.ts"],
];

/** What front ends share: how text is put on a terminal. */
const SHARED_BY_FRONT_ENDS = "frontends/terminal";

function partOf(file) {
  const steps = file.split("/");
  const [top] = steps;
  const rank = LAYERS.findIndex((layer) => layer.includes(top));
  return { rank, name: steps.slice(0, { features: 3, frontends: 2 }[top] ?? 1).join("/") };
}

const files = [...new Bun.Glob("**/*.ts").scanSync(source)].map((file) => ({
  file,
  text: readFileSync(join(source, file), "utf8"),
}));

const imports = files.flatMap(({ file, text }) =>
  Array.from(text.matchAll(/(?:from |import\(|require\()"(\.[^"]+\.ts)"/g), ([, specifier]) => {
    const imported = relative(source, join(source, dirname(file), specifier));
    return { file, imported, from: partOf(file), to: partOf(imported), line: `${file} -> ${imported}` };
  }),
);
const linesOf = (some) => some.map(({ line }) => line);

/** Copies the source, so that a test can take parts of it away. */
function copyOfRepository() {
  const copy = scratch();
  for (const name of ["src", "package.json", "bunfig.toml"])
    cpSync(join(repository, name), join(copy, name), { recursive: true });
  symlinkSync(join(repository, "node_modules"), join(copy, "node_modules"));
  return copy;
}

/** Checks the types of one folder, of all that it imports, and of nothing else. */
function typeCheck(copy, folder) {
  const settings = { extends: join(repository, "tsconfig.json"), include: [folder, "src/**/*.d.ts"] };
  writeFileSync(join(copy, "tsconfig.json"), JSON.stringify(settings));
  return outcomeOf(
    Bun.spawn([join(repository, "node_modules/.bin/tsc"), "-p", copy], { stdout: "pipe", stderr: "pipe" }),
  );
}

function runFromSource(copy, { cwd, env }) {
  const command = [process.execPath, join(copy, "src/main.ts"), "run", "-y", "the task"];
  return outcomeOf(Bun.spawn(command, { cwd, env, stdin: "ignore", stdout: "pipe", stderr: "pipe" }));
}

test("imports point one way, and neither features nor front ends import each other", () => {
  const wrong = imports.filter(({ from, to }) => {
    const isShared = to.name === SHARED_BY_FRONT_ENDS && from.name.startsWith("frontends/");
    return !(from.name === to.name || isShared || (to.rank >= 0 && to.rank < from.rank));
  });
  expect(imports.length).toBeGreaterThan(1000);
  expect(linesOf(wrong)).toEqual([]);
});

test("a feature enters the agent only by agent/index.ts", () => {
  const entries = imports.filter(({ file, imported }) => file.startsWith("features/") && imported.startsWith("agent/"));
  expect(entries.length).toBeGreaterThan(30);
  expect(linesOf(entries.filter(({ imported }) => imported !== "agent/index.ts"))).toEqual([]);
});

test("a front end imports only api/index.ts and core", () => {
  const entries = imports.filter(
    ({ file, imported }) => file.startsWith("frontends/") && !/^(frontends|core)\//.test(imported),
  );
  expect(entries.length).toBeGreaterThan(20);
  expect(linesOf(entries.filter(({ imported }) => imported !== "api/index.ts"))).toEqual([]);
});

test("the agent compiles without any feature", async () => {
  const copy = copyOfRepository();
  for (const name of ["features", "frontends"]) rmSync(join(copy, "src", name), { recursive: true });
  expect(await typeCheck(copy, "src/agent")).toMatchObject({ code: 0, stdout: "" });
});

test("without the folders of todos, web and hooks, and their lines in app.ts, bmo compiles and runs", async () => {
  const copy = copyOfRepository();
  const removed = ["todos", "web", "hooks"];
  const folders = new Set(
    files
      .map(({ file }) => dirname(file))
      .filter((folder) => new RegExp(`^features/(\\w+/)?(${removed.join("|")})$`).test(folder)),
  );
  expect(folders.size).toBe(3);
  for (const folder of folders) rmSync(join(copy, "src", folder), { recursive: true });
  const table = readFileSync(join(source, "app.ts"), "utf8").split("\n");
  const isKept = (line) => !removed.some((name) => line.includes(`${name}Feature`));
  writeFileSync(join(copy, "src/app.ts"), table.filter(isKept).join("\n"));
  expect(await typeCheck(copy, "src")).toMatchObject({ code: 0, stdout: "" });

  using user = setUp([
    call("write", { file_path: "a.txt", content: "made\n" }),
    bash("cat a.txt"),
    call("todos", {}),
    DONE,
  ]);
  expect(await runFromSource(copy, user)).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(user.results().slice(1)).toEqual([
    "made\n[Exit code 0.]",
    expect.stringContaining('There is no tool "todos"'),
  ]);
});

test("the feature in docs/architecture.md compiles and runs, given its two lines in app.ts", async () => {
  const copy = copyOfRepository();
  const page = readFileSync(join(repository, "docs/architecture.md"), "utf8");
  const [, path, feature] = page.match(/Save it as `src\/(.+?)`:\n\n```ts\n(.*?)^```/ms);
  // A reader who has followed the page has the two lines already.
  const table = readFileSync(join(source, "app.ts"), "utf8")
    .replace(/^.*bookmarksFeature.*\n/gm, "")
    .replace("  todosFeature,", "$& bookmarksFeature,");
  writeTree(join(copy, "src"), {
    [path]: feature,
    "app.ts": `import { bookmarksFeature } from "./${path}";\n${table}`,
  });
  expect(await typeCheck(copy, "src")).toMatchObject({ code: 0, stdout: "" });

  const steps = [call("bookmark", { place: "a.ts:1" }), call("bookmark", { place: "b.ts:2" }), DONE];
  using user = setUp(steps, { config: "[options]\nmax_bookmarks = 1\n" });
  expect(await runFromSource(copy, user)).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(user.results()).toEqual(["a.ts:1", "At most 1 can be kept."]);
});

test("each source file opens with a comment on what it is for", () => {
  expect(files.filter(({ text }) => !/^\/\/ [A-Z`b]/.test(text)).map(({ file }) => file)).toEqual([]);
});

test("no name is declared and exported by two files", () => {
  const declaration = /^export (?:async |abstract )?(?:function\*?|class|interface|type|const|let) (\w+)/gm;
  const exported = files.flatMap(({ file, text }) =>
    [...new Set(Array.from(text.matchAll(declaration), ([, name]) => name))].map((name) => ({ name, file })),
  );
  const byName = Map.groupBy(exported, ({ name }) => name);
  expect(byName.size).toBeGreaterThan(1000);
  expect([...byName.values()].filter((places) => places.length > 1)).toEqual([]);
});

test("core and policy do no I/O", () => {
  const pure = files.filter(({ file }) => /^(core|policy)\//.test(file));
  const impure = pure.filter(({ text }) =>
    /"node:(fs|child_process|net)|"bun:|Bun\.(file|spawn|write)|fetch\(/.test(text),
  );
  expect(pure.length).toBeGreaterThan(10);
  expect(impure.map(({ file }) => file)).toEqual([]);
});
