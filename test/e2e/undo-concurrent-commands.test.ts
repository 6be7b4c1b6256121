import { expect, test } from "bun:test";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";
import { treeOf } from "../support/tree.ts";
import { gate, program } from "../support/undo.ts";

/** This user's model takes the steps that are given for each prompt, in whichever session. */
function withPrompts(files) {
  const plans = {};
  const user = setUp(
    ({ userTexts }) => {
      const step = plans[userTexts[0]].shift() ?? DONE;
      return typeof step === "function" ? step() : step;
    },
    { files },
  );
  async function prompt(text, steps, ...flags) {
    plans[text] = steps;
    const result = JSON.parse((await user.bmo("run", text, "-y", "--format", "json", ...flags)).stdout);
    async function turn(...words) {
      const { code, stdout } = await user.bmo(...words, "--session", result.session_id, "--format", "json", ...flags);
      const report = JSON.parse(stdout);
      return { ...report, code, files: report.files.map(({ path }) => path).sort(), disputed: report.disputed.sort() };
    }
    return { ...result, turn };
  }
  return { ...user, plans, prompt };
}

/** Both scripts do their work while both commands are running, and the first command ends first. */
async function overlap(user, scripts, secondFlags = []) {
  const sides = scripts.map((script, index) => {
    const [before, after] = [gate(), gate()];
    const steps = [bash(`${before.command}; ${script}; ${after.command}`)];
    return { before, after, result: user.prompt(`side ${index}`, steps, ...(index ? secondFlags : [])) };
  });
  for (const { before } of sides) await before.reached();
  for (const { before, after } of sides) {
    before.open();
    await after.reached();
  }
  for (const { after, result } of sides) {
    after.open();
    await result;
  }
  return Promise.all(sides.map(({ result }) => result));
}

test("of two commands at once, each session undoes what its own named, whichever ends first", async () => {
  using user = withPrompts({ a: "a", b: "b", "old/deep/file": "x", "from/file": "y" });
  const before = treeOf(user.cwd);
  const [first, second] = await overlap(user, [
    "sed -i s/a/A/ a; rm -r old; mkdir -p new/deep; echo 1 > new/deep/file",
    "echo B > b; mv from to",
  ]);
  expect(first.files_changed.sort()).toEqual(["a", "new/deep/file", "old/deep/file"]);
  expect(await first.turn("undo")).toMatchObject({ code: 0, disputed: [] });
  expect(["a", "old/deep/file", "b", "to/file"].map(user.read)).toEqual(["a", "x", "B\n", "y"]);
  expect(await second.turn("undo")).toMatchObject({ code: 0, disputed: [] });
  expect(treeOf(user.cwd)).toEqual(before);
});

test("what either could have done is named and left, until the user chooses to take it back", async () => {
  using user = withPrompts({ both: "0", gone: "kept" });
  const before = treeOf(user.cwd);
  const [first, second] = await overlap(user, [
    `echo 1 > both; echo > named; ${program("rm gone")}`,
    `echo 2 >> both; ${program("echo > theirs")}`,
  ]);
  const after = treeOf(user.cwd);
  const disputed = ["both", "gone", "theirs"];
  const { stdout } = await user.bmo("undo", "--session", second.session_id);
  expect(stdout).toMatch(/disputed {3}theirs \(another session may have.*undo again with --disputed/s);
  expect(treeOf(user.cwd)).toEqual(after);
  expect(await first.turn("undo")).toMatchObject({ code: 3, files: ["named"], disputed, uncovered: [] });
  expect(["both", "theirs"].map(user.read)).toEqual(["1\n2\n", "\n"]);

  expect(await first.turn("undo", "--disputed")).toMatchObject({ code: 0, files: disputed, disputed: [] });
  expect(treeOf(user.cwd)).toEqual(before);
  await first.turn("redo");
  expect(treeOf(user.cwd)).toEqual(after);
  await first.turn("undo", "--disputed");
  expect(treeOf(user.cwd)).toEqual(before);
});

test("what a long command did before and after a short one is its own, on top of the other's edits", async () => {
  using user = withPrompts({ shared: "0\n" });
  const wait = gate();
  const script = `${program("echo > early")}; ${wait.command}; ${program("echo > late; echo long >> shared")}`;
  const long = user.prompt("long", [bash(script)]);
  await wait.reached();
  const edit = call("edit", { file_path: "shared", old_string: "0", new_string: "short" });
  await user.prompt("short", [bash(program("echo > during")), edit]);
  wait.open();
  expect(await (await long).turn("undo")).toMatchObject({ files: ["early", "late", "shared"], disputed: ["during"] });
  expect(user.read("shared")).toBe("short\n");
});

test("what a command did before another began is its own, though that one is still running", async () => {
  using user = withPrompts();
  const [one, two] = [gate(), gate()];
  const first = user.prompt("first", [bash(`${program("echo > early")}; ${one.command}`)]);
  await one.reached();
  const second = user.prompt("second", [bash(two.command)]);
  await two.reached();
  one.open();
  expect(await (await first).turn("undo")).toMatchObject({ code: 0, files: ["early"] });
  two.open();
  await second;
});

test("a command in another project disputes nothing", async () => {
  using user = withPrompts();
  const results = await overlap(user, [program("echo > here"), program("echo > there")], ["--cwd", scratch()]);
  expect(await Promise.all(results.map(({ turn }) => turn("undo")))).toMatchObject([
    { code: 0, files: ["here"] },
    { code: 0, files: ["there"] },
  ]);
});

test("nor does one whose bmo has died", async () => {
  using user = withPrompts();
  const wait = gate();
  user.plans.doomed = [bash(wait.command)];
  const doomed = user.start(["run", "doomed", "-y"]);
  await wait.reached();
  doomed.kill("SIGKILL");
  await doomed.exited;
  const { turn } = await user.prompt("next", [bash(program("echo > made"))]);
  expect(await turn("undo")).toMatchObject({ code: 0, files: ["made"] });
});

const delegating = (...prompts) => [
  { calls: prompts.map((prompt) => ({ name: "spawn_agent", args: { prompt } })) },
  call("wait_agent", {}),
];

test("sub-agents whose commands and edits overlap are undone and redone whole", async () => {
  using user = withPrompts({ log: "0\n", notes: "0\n" });
  const before = treeOf(user.cwd);
  const [one, two] = [gate(), gate()];
  user.plans.two = [
    bash(`${program("echo > b; echo b >> log")}; ${two.command}; ${program("echo c >> log; echo c >> notes")}`),
  ];
  user.plans.one = [() => two.reached().then(() => bash(program("echo > a; echo a >> log"))), bash(one.command)];
  user.plans.three = [
    () => one.reached().then(() => call("edit", { file_path: "notes", old_string: "0", new_string: "edited" })),
    () => {
      for (const each of [one, two]) each.open();
      return DONE;
    },
  ];
  const { turn } = await user.prompt("parent", delegating("one", "two", "three"));
  const after = treeOf(user.cwd);
  expect(["log", "notes"].map(user.read)).toEqual(["0\nb\na\nc\n", "edited\nc\n"]);
  expect(await turn("undo")).toMatchObject({ code: 0, conflicts: [], disputed: [] });
  expect(treeOf(user.cwd)).toEqual(before);
  await turn("redo");
  expect(treeOf(user.cwd)).toEqual(after);
});

test("an edit on top of what a sibling's running command wrote is undone to the start", async () => {
  using user = withPrompts({ file: "0\n" });
  const wait = gate();
  user.plans.runner = [bash(`${program("echo command >> file")}; ${wait.command}`)];
  user.plans.editor = [
    () => wait.reached().then(() => call("edit", { file_path: "file", old_string: "0", new_string: "edited" })),
    () => wait.open() ?? DONE,
  ];
  const { turn } = await user.prompt("parent", delegating("runner", "editor"));
  expect(user.read("file")).toBe("edited\ncommand\n");
  expect(await turn("undo")).toMatchObject({ code: 0 });
  expect(user.read("file")).toBe("0\n");
});

test("a sub-agent's dispute with another session is its parent's to settle", async () => {
  using user = withPrompts({ file: "0\n" });
  const wait = gate();
  const other = user.prompt("other", [bash(wait.command)]);
  await wait.reached();
  user.plans.child = [bash(program("echo 1 > file"))];
  const { turn } = await user.prompt("parent", delegating("child"));
  wait.open();
  await other;
  expect(await turn("undo")).toMatchObject({ code: 3, disputed: ["file"] });
  expect(await turn("undo", "--disputed")).toMatchObject({ code: 0 });
  expect(user.read("file")).toBe("0\n");
});

test("a file that one sub-agent saw while another's command had it for a moment is not redone", async () => {
  using user = withPrompts();
  const [one, two] = [gate(), gate()];
  user.plans.one = [bash(one.command), () => two.open() ?? DONE];
  user.plans.two = [
    () => one.reached().then(() => bash(program(`echo > temporary; ${two.command}; mv temporary final`))),
  ];
  const parent = user.prompt("parent", delegating("one", "two"));
  await two.reached();
  one.open();
  const { turn } = await parent;
  expect(await turn("undo")).toMatchObject({ code: 0, files: ["final"] });
  expect(await turn("redo")).toMatchObject({ code: 0, files: ["final"] });
});
