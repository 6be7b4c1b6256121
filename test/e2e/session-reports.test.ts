import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { join } from "node:path";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { byTask, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { enterLines } from "../support/terminal.ts";
import { gitIn } from "../support/tree.ts";

const kinds = async (user) => (await user.json("session", "cues")).cues.map((cue) => cue.kind);
const write = (file_path, content = "x") => call("write", { file_path, content });

test("after an unattended run, the views say what happened, who allowed it and what waits", async () => {
  const todos = call("todos", { todos: [{ content: "Publish" }] });
  using user = setUp([todos, write("made"), bash("cat absent"), bash("npm publish"), { text: "Not published." }]);
  const { session_id, usage } = await user.run("--auto-approve-tools", "write");

  const capsule = await user.json("session", "capsule");
  expect(capsule).toMatchObject({
    goal: "the task",
    files_changed: ["made"],
    todos: [{ content: "Publish" }],
    checks: [{ command: "cat absent", outcome: "failed" }],
    last_answer: "Not published.",
  });
  expect(await user.json("session", "status")).toMatchObject({ session_id, state: "stopped", usage, capsule });
  expect(await kinds(user)).toEqual(["stopped_run", "refusal", "todo"]);
  expect((await user.bmo("session", "cues")).stdout).toContain("Nobody was there to approve: run npm publish");
  expect((await user.bmo("audit")).stdout).toMatch(/allowed by policy +write made +\(allowed_tools: write\)/);
  expect((await user.json("audit", "--refused")).entries).toMatchObject([{ action: "run npm publish" }]);
});

test.each([
  ["the agent", (ask) => ({ "the task": [ask] })],
  ["a sub-agent", (ask) => ({ "the task": [spawn("c", { agent: "coder" }), WAIT], c: [ask] })],
])("a question that %s asked with nobody there waits for the user, until their next prompt", async (_, scripts) => {
  using user = setUp(byTask(scripts(call("ask_question", { question: "Which DB?", options: ["a", "b"] }))));
  expect((await user.run()).status).toBe("completed");
  expect(await kinds(user)).toEqual(["missed_question"]);
  for (const view of ["session cues", "session capsule", "journal export", "debugger"]) {
    expect((await user.bmo(...view.split(" "))).stdout).toMatch(/nobody.*Which DB\? \(a \/ b\)/i);
  }
  await user.run("-c");
  expect(await kinds(user)).toEqual([]);
});

test("a file is changed no longer once that is undone, and is again after a redo", async () => {
  using user = setUp([write("a"), DONE, bash("echo more >> a; touch b"), DONE]);
  await user.run("-y");
  await user.run("-y", "-c");
  const changedAfter = async (command) => {
    await user.bmo(command);
    return (await user.json("session", "status")).capsule.files_changed.sort();
  };
  expect(await changedAfter("undo")).toEqual(["a"]);
  expect(await changedAfter("undo")).toEqual([]);
  expect(await changedAfter("redo")).toEqual(["a"]);
});

test.skipIf(lacks("git"))(
  "the journal tells of sub-agents and proposals, and a bundle keeps their words out",
  async () => {
    const top = [spawn("acme work", { worktree: true }), WAIT, call("set_plan_artifact", { plan: "acme" })];
    using user = setUp(byTask({ "the task": top, "acme work": [write("acme.txt")] }), { files: { a: "" } });
    const git = gitIn(user);
    for (const command of ["init", "add .", "commit -m first"]) git(...command.split(" "));
    await user.run("-y");
    const [{ id }] = await user.json("workstream", "proposals", "list");
    await user.bmo("workstream", "proposals", "reject", id);
    const { stdout } = await user.bmo("journal", "export");
    expect(stdout).toMatch(/Sub-agent ses_\w+ began: .*acme work.*Sub-agent ses_\w+ completed/s);
    expect(stdout).toMatch(new RegExp(`Proposal ${id} submitted, with 1 file.*Proposal ${id} rejected`, "s"));
    const bundle = await Bun.file((await user.json("incident")).path).text();
    expect(bundle).toContain("proposal.submitted");
    expect(bundle).not.toContain("acme");
  },
);

test("a run is running while its process lives, and cut off once that is killed", async () => {
  using user = setUp([() => new Promise(() => {})]);
  const child = user.start(["run", "the task"]);
  await until(() => user.server.requests.length > 0);
  expect(await user.json("session", "cues")).toMatchObject({ state: "running", next_actor: "agent" });
  child.kill("SIGKILL");
  await child.exited;
  expect(await user.json("session", "cues")).toMatchObject({ state: "cut_off", cues: [{ kind: "cut_off" }] });
  await user.bmo("session", "resume");
  expect((await user.json("session", "status")).state).toBe("interrupted");
});

test("staged edits and failing obligations are cues", async () => {
  using staged = setUp([write("a"), DONE], { config: '[options]\nsandbox_mode = "staged"' });
  await staged.run();
  expect(await kinds(staged)).toEqual(["staged_edits"]);
  await staged.bmo("staged", "accept-all");
  expect(await kinds(staged)).toEqual([]);

  using bound = setUp([write("a"), DONE], { config: '[[contracts]]\npaths = ["a"]\nchecks = ["false"]' });
  await bound.run("-y", "--max-turns", "2");
  expect(await bound.json("session", "capsule")).toMatchObject({
    checks: [{ command: "false", outcome: "failed" }],
    next_steps: [{ kind: "stopped_run" }, { kind: "obligation" }],
  });
});

test("/handoff begins a session that knows the capsule and passes it on; with --json it only shows it", async () => {
  using user = setUp(() => DONE);
  const lines = ["/status", "/handoff", "THE GOAL", "/handoff --json", "more", "/handoff", "on", "/handoff", "end"];
  const { shown } = await enterLines(user, lines);
  expect(shown).toMatch(/nothing has run yet.*nothing to hand over/s);
  const [, second, third, fourth] = user.server.requests.map((request) => request.userTexts);
  expect(second).toEqual(["THE GOAL", "more"]);
  expect(third).not.toContain("THE GOAL");
  expect(third.join()).toMatch(/Handed over.*Goal:\s+THE GOAL.*- more/s);
  expect(fourth.join()).toMatch(/THE GOAL.*Goal:\s+on/s);
  expect(await user.json("session", "list")).toHaveLength(3);
});

test("the journal goes by local dates, cites its events, and tells of a branch's past once", async () => {
  using user = setUp(() => DONE, { env: { TZ: "Asia/Tokyo" } });
  const hostile = "`a` <script>x</script>\n# ![i](http://x.test/i.png)";
  await user.bmo("run", hostile);
  using database = new Database(join(user.data, "bmo.db"));
  database.run("UPDATE events SET time = ?", [Date.parse("2020-03-08T15:00:00Z")]);
  const { parent_id, session_id } = await user.json("session", "branch");
  await user.run("-c");

  const told = async (...flags) =>
    (await user.json("journal", "export", ...flags)).days.flatMap(({ date, entries }) =>
      entries.filter((entry) => entry.kind === "prompt").map((entry) => [date, entry.session_id]),
    );
  const old = ["2020-03-09", parent_id];
  const recent = [expect.any(String), session_id];
  expect(await told()).toEqual([old, recent]);
  expect(await told("--since", "2020-03-09", "--until", "2020-03-09")).toEqual([old]);
  expect(await told("--until", "2020-03-08")).toEqual([]);
  expect(await told("--since", "Yesterday")).toEqual([recent]);
  expect(await told("--session", parent_id)).toEqual([old]);
  expect((await user.json("config", "show-journal")).days).toEqual((await user.json("journal", "export")).days);
  expect(await user.bmo("journal", "export", "--since", "2020-02-30")).toMatchObject({ code: 2 });

  const { stdout } = await user.bmo("journal", "export", "--format", "markdown");
  expect(Bun.markdown.html(stdout)).not.toMatch(/<(script|img|a)\b/);
  const [, seq] = new RegExp(`- 00:00 Asked: .* \\(${parent_id}#(\\d+)\\)`).exec(stdout);
  expect((await user.json("session", "export", "--session", parent_id)).events[seq - 1].type).toBe("user.prompted");
});

test("the REPL pages the audit by number", async () => {
  using user = setUp([bash("cat a b c"), DONE]);
  const { shown } = await enterLines(user, ["go", "/audit --from=2 --limit=1"]);
  expect(shown).toContain("Earlier: --from=1. Later: --from=3.");
});
