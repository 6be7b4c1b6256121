// These tests show which prompt, if any, owns a change that a job, a hook, a check or the user makes.
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { openSession } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";
import { edit, gate, opaque, program, undo, write } from "../support/undo.ts";

const contract = (paths, ...checks) =>
  `[[contracts]]\npaths = ${JSON.stringify(paths)}\nchecks = ${JSON.stringify(checks)}\n`;
const hook = (name, command) => `[[options.hooks.${name}]]\ncommand = ${JSON.stringify(command)}\n`;
const checksRun = (user) => logged(user, "check.started").map(({ command }) => command);
const WAIT_FOR_JOB = call("job_output", { job_id: "job_1", wait: 30 });

test("what a prompt's job deletes is that prompt's change, is told to the model, and owes checks", async () => {
  const wait = gate();
  const job = bash(`${wait.command}; ${program("rm src/b")}`, { background: true });
  using user = setUp([edit("a", "0", "1"), DONE, job, () => wait.open() ?? WAIT_FOR_JOB, DONE], {
    files: { a: "0", "src/b": "kept" },
    config: contract(["src"], "true"),
  });
  await user.run("-y");
  expect((await user.run("-y", "-c")).files_changed).toEqual(["src/b"]);
  expect(user.server.requests.at(-1).userTexts.join()).toContain("Deleted src/b");
  expect(checksRun(user)).toEqual(["true"]);
  expect((await undo(user)).code).toBe(0);
  expect(["a", "src/b"].map(user.read)).toEqual(["1", "kept"]);
});

test("a file outside the workspace that a job names only later is covered", async () => {
  const wait = gate();
  const job = bash(`${wait.command}; echo new > ~/$(echo notes)`, { background: true });
  using user = setUp([job, () => wait.open() ?? WAIT_FOR_JOB, DONE]);
  await Bun.write(join(user.home, "notes"), "old");
  await user.run("-y");
  await undo(user);
  expect(await Bun.file(join(user.home, "notes")).text()).toBe("old");
});

test("what changes beside an earlier prompt's job is disputed, and uses up no undo", async () => {
  const server = gate();
  const steps = [bash(server.command, { background: true }), DONE, opaque("echo 1 > theirs"), DONE, DONE];
  await using user = await openSession(steps, { files: { mine: "0", theirs: "0" } });
  for (const text of ["serve", "change"]) await user.control("prompt", { text });
  user.write({ mine: "my own work" });
  await user.control("prompt", { text: "a question" });

  const { output, exitCode, text } = await user.slash("undo");
  expect(output).toMatchObject({ title: "change", disputed: ["mine"] });
  expect(text).toContain("an earlier prompt's job or you");
  expect(exitCode).toBe(3);
  expect(["mine", "theirs"].map(user.read)).toEqual(["my own work", "0"]);
  expect((await user.slash("undo", { disputed: true })).exitCode).toBe(0);
  expect(user.read("mine")).toBe("0");
});

test("a log that an earlier job goes on writing holds up no undo, and is no conflict for redo", async () => {
  const steps = [bash(gate().command, { background: true }), DONE, opaque("echo request >> log"), DONE, DONE];
  await using user = await openSession(steps, { files: { log: "" } });
  for (const text of ["serve", "request"]) await user.control("prompt", { text });
  user.write({ log: "request\nmore\n" });
  await user.control("prompt", { text: "a question" });

  expect((await user.slash("undo")).output).toMatchObject({ turned: true, disputed: ["log"], conflicts: [] });
  expect((await user.slash("redo")).output).toMatchObject({ left: [], files: [] });
  expect(user.read("log")).toBe("request\nmore\n");
});

test("once that job has ended, the user's changes are their own again", async () => {
  const server = gate();
  const steps = [bash(server.command, { background: true }), edit("theirs", "0", "1"), DONE];
  await using user = await openSession(steps, { files: { mine: "0", theirs: "0" } });
  await user.control("prompt", { text: "serve" });
  await user.slash("kill", { job_id: "job_1" });
  await user.slash("checkpoint");
  user.write({ mine: "my own work" });
  expect((await user.slash("undo")).output).toMatchObject({ left: [], files: [{ path: "theirs" }] });
});

test("a file that the user saves during a command is kept if the command cannot have written it", async () => {
  const go = join(scratch(), "go");
  using user = setUp([bash(`touch began; until [ -e ${go} ]; do sleep 0.01; done; rm old; sed -i s/0/1/ a`), DONE], {
    files: { a: "0", old: "", mine: "0" },
  });
  const running = user.run("-y");
  await until(() => existsSync(user.path("began")));
  user.write({ mine: "saved" });
  await Bun.write(go, "");
  expect((await running).files_changed.sort()).toEqual(["a", "began", "old"]);
  expect((await undo(user)).code).toBe(0);
  expect(["a", "mine"].map(user.read)).toEqual(["0", "saved"]);
});

test("otherwise undo says that redo brings it back, and redo does", async () => {
  const wait = gate();
  using user = setUp([bash(wait.command), DONE], { files: { mine: "0" } });
  const running = user.run("-y");
  await wait.reached();
  user.write({ mine: "saved" });
  wait.open();
  await running;
  expect((await user.bmo("undo")).stdout).toContain("`redo` brings that back");
  await user.bmo("redo");
  expect(user.read("mine")).toBe("saved");
});

test("an edit that a hook then formats is undone to the start", async () => {
  using user = setUp([edit("a", "0", "1"), DONE], {
    files: { a: "0" },
    config: hook("runloop.post_tool_use", "echo ' formatted' >> a"),
  });
  await user.run("-y");
  expect(user.read("a")).toBe("1 formatted\n");
  expect(await undo(user)).toMatchObject({ code: 0, conflicts: [] });
  expect(user.read("a")).toBe("0");
});

test("what a required check changes is undone too, and owes the checks of those paths", async () => {
  const generate = "cp schema generated";
  using user = setUp([write("schema", "1"), DONE], {
    config: contract(["generated"], "test -s generated") + contract(["schema"], generate),
  });
  expect(await user.run("-y")).toMatchObject({ code: 0, files_changed: ["schema", "generated"] });
  expect(checksRun(user)).toEqual([generate, "test -s generated"]);
  await undo(user);
  expect(existsSync(user.path("generated"))).toBe(false);
});

test("a check that writes its log every time is run twice, and then holds", async () => {
  const check = "echo ran >> check.log";
  using user = setUp([write("a", "1"), DONE], { config: contract(["**"], check) });
  expect((await user.run("-y")).code).toBe(0);
  expect(checksRun(user)).toEqual([check, check]);
  expect((await user.json("session", "cues")).cues).toEqual([]);
});

test("a hook that changes files after the checks have passed reopens them, and is not run again", async () => {
  using user = setUp([write("a", "1"), DONE], {
    config: contract(["a"], "true") + hook("lifecycle.after_agent", "echo 2 >> a"),
  });
  expect((await user.run("-y")).code).toBe(0);
  expect(checksRun(user)).toEqual(["true", "true"]);
  expect(user.read("a")).toBe("12\n");
});
