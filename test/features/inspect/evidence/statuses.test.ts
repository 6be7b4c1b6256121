import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { openProject } from "../../../../src/app.ts";
import { createMask } from "../../../../src/core/mask.ts";
import { text } from "../../../../src/core/message.ts";
import { Log } from "../../../../src/store/log.ts";
import { bash, call, DONE, until } from "../../../support/bmo.ts";
import { openSession } from "../../../support/project.ts";

const STATUSES = ["status", "cue-ledger", "handoff", "audit", "journal"];

/** Adds to the session's log, as another process would. */
function record(user, write) {
  const log = new Log(user.data, createMask([]));
  const session = log.find(user.session);
  session.atomically(() => write(session));
  log.close();
}

test("every status answers in an empty session, and stores nothing", async () => {
  await using user = await openSession();
  for (const name of STATUSES) expect((await user.slash(name)).text).toMatch(/nothing|empty/i);
  expect((await user.slash("session list")).output).toEqual([]);
});

test("approvals, questions and queued prompts are cues until they are dealt with, and answers are kept", async () => {
  const steps = [call("ask_question", { question: "Which port?" }), bash("touch a"), bash("mkdir b"), DONE];
  await using user = await openSession(steps);
  const asking = openProject({ folder: user.cwd, env: user.env });
  await user.control("note", { text: "This stores the session." });
  const run = asking.prompt(user.session, { text: "go", attended: true });
  const ledger = async () => (await user.slash("cue-ledger")).output;

  const question = await until(() => user.seen("question.posed")[0]);
  await user.control("steer", { text: "and this" });
  expect(await ledger()).toMatchObject({
    state: "waiting",
    next_actor: "user",
    cues: [{ kind: "question", next: expect.stringContaining(question.id) }, { kind: "queued_prompt" }],
  });
  await user.control("reply", { id: question.id, text: "8080" });
  const first = await until(() => user.seen("question.asked")[0]);
  expect((await ledger()).cues).toMatchObject([{ kind: "approval", text: "Allow this? run touch a" }]);
  await user.control("answer", { id: first.id, choice: "project" });
  const second = await until(() => user.seen("question.asked")[1]);
  await user.control("answer", { id: second.id, choice: "no", reason: "not there" });
  await run;
  await asking.close();

  expect((await ledger()).cues).toMatchObject([{ kind: "stopped_run" }]);
  expect((await user.slash("handoff")).output).toMatchObject({
    later_words: ["and this"],
    decisions: [{ question: "Which port?", answer: "8080" }, { answer: "No: not there" }],
  });
  const { entries, project_grants } = (await user.slash("audit")).output;
  expect(entries.filter(({ by }) => by === "user").map(({ outcome }) => outcome)).toEqual([
    "granted",
    "allowed",
    "refused",
  ]);
  expect(project_grants).toEqual(["run touch …"]);
});

test("a running job is a cue, but is not handed to a successor", async () => {
  await using user = await openSession([bash("sleep 60", { background: true }), DONE]);
  await user.control("prompt", { text: "go" });
  expect((await user.slash("cue-ledger")).output).toMatchObject({ source: "live", cues: [{ kind: "job" }] });
  expect((await user.slash("handoff")).output).toMatchObject({ next_steps: [], checks: [] });
});

test("an open ticket asks the user to reconcile", async () => {
  await using user = await openSession([DONE]);
  await user.control("prompt", { text: "go" });
  const ticket = { id: "t", path: user.path("a"), draft: user.path("a.tmp"), before: null, after: null };
  record(user, (session) => session.append("tickets.reserved", { tickets: [ticket] }));
  expect((await user.slash("cue-ledger")).text).toMatch(/settled: a\n.*--reconcile/);
});

test("the audit's pages join up, whatever their size", async () => {
  await using user = await openSession([DONE]);
  await user.control("prompt", { text: "go" });
  const all = [];
  record(user, (session) => {
    for (const size of [1, 130, 2, 49, 1, 1, 70, 3]) {
      const decisions = Array.from({ length: size }, (_, index) => {
        return { action: `run ${all.length + index}`, allowed: index % 3 > 0, by: "policy", rule: "r" };
      });
      all.push(...decisions);
      session.append("permission.decided", { callId: "c", tool: "bash", decisions });
    }
  });
  const pagesJoin = async (limit, refused) => {
    const actions = [];
    for (let from = 1; from; ) {
      const { entries, next } = (await user.slash("audit", { from, limit, refused })).output;
      actions.push(...entries.map((entry) => entry.action));
      from = next;
    }
    expect(actions).toEqual(all.filter((each) => !refused || !each.allowed).map((each) => each.action));
    const { entries } = (await user.slash("audit", { limit, refused })).output;
    expect(entries.map((entry) => entry.action)).toEqual(actions.slice(-limit));
  };
  await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 150 }), fc.boolean(), pagesJoin), {
    seed: 1,
    numRuns: 25,
  });
  expect((await user.slash("audit", { from: 9999 })).output).toMatchObject({ entries: [], next: null });
});

test("in a huge session, statuses and bundles keep their bounds, and a run stores their folds", async () => {
  await using user = await openSession([DONE, DONE]);
  await user.control("prompt", { text: "go" });
  const huge = (index) => `${index} ${'"語\\\x01 '.repeat(700)}`;
  record(user, (session) => {
    for (let index = 0; index < 200; index++) {
      const [words, callId] = [huge(index), `c${index}`];
      const decisions = [{ action: words, allowed: false, by: "policy", rule: `needs approval: ${words}` }];
      session.append("user.prompted", { content: [text(words)], queued: "q" });
      session.append("question.posed", { id: callId, callId, text: words, options: [] });
      session.append("question.replied", { id: callId, text: words });
      session.append("files.changed", { changes: [], uncovered: [`/${words}`] });
      session.append("permission.decided", { callId, tool: "bash", decisions });
      session.append("call.started", { callId, tool: "bash", subject: words });
      session.append("call.finished", { callId, content: [text(`${words}[Exit code 1.]`)], isError: true });
    }
    const todos = Array.from({ length: 200 }, (_, index) => ({ content: huge(index), status: "pending" }));
    session.append("todos.set", { todos });
    session.append("context.compacted", { cause: "request", steps: [], tokensBefore: 1, tokensAfter: 1, messages: [] });
  });
  for (const name of STATUSES) {
    expect(JSON.stringify((await user.slash(name, { limit: 200 })).output).length).toBeLessThan(50_000);
  }
  const { path } = (await user.slash("incident", { content: true })).output;
  expect(Bun.file(path).size).toBeLessThanOrEqual(1_000_000);
  expect((await Bun.file(path).json()).events.at(-1).type).toBe("context.compacted");

  using database = new Database(join(user.data, "bmo.db"));
  database.run("DELETE FROM folds");
  await user.bmo("run", "-c", "again");
  const stored = database.query("SELECT view FROM folds").values().flat();
  expect(stored).toEqual(expect.arrayContaining(["workState", "runState", "accounts", "audit", "journal"]));
});
