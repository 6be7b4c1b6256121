import { expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, isRunning, setUp, until } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";
import { serve } from "../support/serve.ts";
import { openTerminal } from "../support/terminal.ts";

const STALL = { text: "The first half, and then the rest.", fault: "stall" };
const write = (file_path) => call("write", { file_path, content: "new\n" });
const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

test("a message runs in a new session, whose events can be followed and resumed", async () => {
  using user = setUp([{ text: "Hello there, reader." }, DONE]);
  await using server = await serve(user);
  const created = await server.post("/v1/sessions");
  const { id } = created.body;
  expect(created.status).toBe(201);
  expect((await server.get("/v1/sessions")).body).toEqual([created.body]);
  expect((await user.bmo("session", "list")).stdout).toContain(id);

  const stream = await server.follow(id);
  const { status, body } = await server.say(id, "greet me");
  expect(status).toBe(202);
  expect(body.steered).toBe(false);
  expect(await stream.see("run.ended")).toEqual({ status: "completed" });
  expect(stream.frames[0].data).toMatchObject({ seq: 1, type: "run.started", run_id: body.run_id });
  const types = stream.frames.map((frame) => frame.event).join(" ");
  expect(types).toMatch(/user\.prompted.*context\.checked model\.asked (delta\.text )+model\.replied/);
  const deltas = stream.frames.filter((frame) => frame.id === undefined);
  expect(deltas.map((frame) => frame.data.data.text).join("")).toBe("Hello there, reader.");

  const resumed = await server.follow(id, { "Last-Event-ID": "3" });
  const waited = await server.say(id, "again", { wait: true });
  expect(waited).toMatchObject({ status: 200, body: { session_id: id, status: "completed", text: "Done." } });
  await Promise.all([stream.see("run.ended", 2), resumed.see("run.ended", 2)]);
  const { last_seq, title } = (await server.get(`/v1/sessions/${id.toUpperCase()}`)).body;
  expect(stream.ids()).toEqual(upTo(last_seq));
  expect(resumed.ids()).toEqual(upTo(last_seq, 4));
  expect(title).toBe("greet me");
});

test("approvals and the model's questions wait for a client", async () => {
  using user = setUp([write("a"), write("b"), call("ask_question", { question: "Which?", options: ["x"] }), DONE]);
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  const result = server.say(id, "go", { wait: true });
  const resolve = async (question, answer) =>
    (await server.post(`/v1/questions/${question.id}/resolve`, answer)).status;

  const first = await stream.see("question.asked");
  const listed = { id: first.id, kind: "approval", session_id: id, text: "Allow: write a?" };
  expect((await server.get("/v1/questions")).body).toMatchObject([listed]);
  for (const wrong of [{}, { text: "yes" }, { choice: "sure" }]) expect(await resolve(first, wrong)).toBe(400);
  expect(await resolve(first, { choice: "once" })).toBe(200);
  expect(await resolve(first, { choice: "no" })).toBe(404);
  await resolve(await stream.see("question.asked", 2), { choice: "no", reason: "wrong name" });

  const posed = await stream.see("question.posed");
  expect((await server.get("/v1/questions")).body).toMatchObject([
    { kind: "question", text: "Which?", options: ["x"] },
  ]);
  expect(await resolve(posed, { choice: "once" })).toBe(400);
  expect(await resolve(posed, { text: "y" })).toBe(200);
  expect((await result).body).toMatchObject({ status: "stopped", files_changed: ["a"] });
  expect(user.results().slice(1).join()).toMatch(/wrong name.*The user answered: y/s);
});

test("of two messages at once, one starts a run and the other steers it", async () => {
  const held = Promise.withResolvers();
  using user = setUp(async () => held.promise);
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  const both = await Promise.all([server.say(id, "one"), server.say(id, "two")]);
  expect(both.map(({ body }) => body.steered).sort()).toEqual([false, true]);
  expect((await server.say(id, "only look", { mode: "plan" })).status).toBe(409);

  const third = server.say(id, "three", { wait: true });
  await stream.see("prompt.queued", 2);
  held.resolve(DONE);
  expect((await third).body).toMatchObject({ run_id: both[0].body.run_id, status: "completed", text: "Done." });
  expect(user.server.requests.at(-1).userTexts.toSorted()).toEqual(["one", "three", "two"]);
});

test("a message that comes while its run is finishing begins the next", async () => {
  const hook = "touch finishing; until [ -e sent ]; do sleep 0.02; done";
  using user = setUp([DONE, { text: "Heard." }], {
    config: `[[options.hooks.lifecycle.after_agent]]\ncommand = "${hook}"\n`,
  });
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  await server.say(id, "first");
  await until(() => existsSync(user.path("finishing")));
  const late = server.say(id, "late", { wait: true });
  await stream.see("prompt.queued");
  user.write({ sent: "" });
  expect((await late).body.text).toBe("Heard.");
  expect(user.server.requests.at(-1).userTexts).toEqual(["first", "late"]);
});

test("a message cannot go beyond the server's flags, or attach what the agent may not read", async () => {
  const files = { "notes.txt": "plain notes", ".env": "A=1", "private/a": "x" };
  using user = setUp([write("a"), DONE], { files, config: '[permissions]\ndenied_paths = ["private/**"]\n' });
  const outside = join(scratch({ file: "theirs" }), "file");
  symlinkSync(outside, user.path("link"));
  await using server = await serve(user, "--mode", "plan", "--agent", "Coder", "--max-turns", "5");
  const id = await server.create();
  const attachments = [outside, "link", ".env", "private/a"].map((name) => ({ attach: [name] }));
  for (const more of [{ mode: "code" }, { agent: "task" }, { max_turns: 6 }, ...attachments]) {
    expect(await server.say(id, "go", more), JSON.stringify(more)).toMatchObject({ status: 403 });
  }
  expect((await server.get(`/v1/sessions/${id}`)).body.last_seq).toBe(0);

  const { body } = await server.say(id, "go", { agent: "coder", max_turns: 3, attach: ["notes.txt"], wait: true });
  expect(body.denied).toHaveLength(1);
  expect(existsSync(user.path("a"))).toBe(false);
  expect(user.server.requests[0].userTexts.join()).toContain("plain notes");
});

test("a run in the REPL is watched, answered and cancelled from the server", async () => {
  using user = setUp([write("a"), call("ask_question", { question: "Which?" }), STALL]);
  await using server = await serve(user);
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("Allow? ");
  const [question] = (await server.get("/v1/questions")).body;
  const stream = await server.follow(question.session_id);
  await server.post(`/v1/questions/${question.id}/resolve`, { choice: "once" });
  await terminal.see("Answered elsewhere: Allow write a? yes, once");
  await server.post(`/v1/questions/${(await stream.see("question.posed")).id}/resolve`, { text: "the red one" });
  await terminal.see("Answered elsewhere: Which? the red one");
  await terminal.see("The first");
  expect(user.read("a")).toBe("new\n");

  const cancel = async () => (await server.post(`/v1/sessions/${question.session_id}/cancel`)).body;
  expect(await cancel()).toEqual({ cancelled: true });
  await terminal.see("Interrupted.");
  expect((await stream.see("run.ended")).status).toBe("interrupted");
  expect(await cancel()).toEqual({ cancelled: false });
  expect(stream.ids()).toEqual(upTo(stream.frames.length));
});

test("what might have become a secret is given out after all: at a retry, at the end and at an interrupt", async () => {
  const cutShort = (fault) => ({ text: "Use plumage and more words!", fault });
  const steps = [cutShort("error"), { thinking: "So plum", text: "A plum" }, cutShort("stall")];
  using user = setUp(steps, { env: { A_TOKEN: "plumage and 0123456789" } });
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  await server.say(id, "go", { wait: true });
  await server.say(id, "again");
  const told = () =>
    stream.frames
      .map(({ id, event, data }) => (id ? event.replace(/^model\.(?!asked)(.*)|.*/, "[$1]") : data.data.text))
      .join("")
      .replaceAll("[]", "");
  await until(() => told().endsWith("[replied]Use "), told);
  await server.post(`/v1/sessions/${id}/cancel`);
  await stream.see("run.ended", 2);
  expect(told().replaceAll("[failed]", "")).toMatch(
    /^Use plumage an\[retried\]So plumA plum\[replied\]Use plum(age an)?\[interrupted\]$/,
  );
});

test("the stream of a session ends when that is deleted", async () => {
  using user = setUp([DONE]);
  await using server = await serve(user);
  const { session_id } = await user.run();
  const stream = await server.follow(session_id);
  await stream.see("run.ended");
  expect(await user.bmo("session", "delete", session_id, "--yes")).toMatchObject({ code: 0 });
  expect(await stream.ended).toBe(true);
});

test("a run that was cut off has no questions, frees its waiters, and is closed by the next message", async () => {
  using user = setUp([write("a"), DONE]);
  await using server = await serve(user);
  await using doomed = await serve(user);
  const id = await doomed.create();
  const stream = await server.follow(id);
  await doomed.say(id, "go");
  const question = await stream.see("question.asked");
  const waiter = server.say(id, "more", { wait: true });
  await stream.see("prompt.queued");
  doomed.child.kill("SIGKILL");

  expect((await waiter).body).toMatchObject({ status: "interrupted", error: expect.stringContaining("killed") });
  expect((await server.get("/v1/questions")).body).toEqual([]);
  expect((await server.post(`/v1/questions/${question.id}/resolve`, { choice: "once" })).status).toBe(404);
  expect((await server.say(id, "again", { wait: true })).body.text).toBe("Done.");
});

test("at a signal, runs end as interrupted, streams close and jobs end", async () => {
  using user = setUp([bash("sh -c 'echo $$ > pid; exec sleep 300'", { background: true }), STALL]);
  await using server = await serve(user, "-y");
  const id = await server.create();
  const stream = await server.follow(id);
  const waiter = server.say(id, "go", { wait: true });
  await stream.see("delta.text");
  const job = await until(() => existsSync(user.path("pid")) && Number(user.read("pid")));
  server.child.kill("SIGTERM");

  expect((await waiter).body.status).toBe("interrupted");
  expect(await stream.ended).toBe(true);
  expect(stream.frames.at(-1).data).toMatchObject({ type: "run.ended", data: { status: "interrupted" } });
  expect(await server.child.exited).toBe(0);
  expect(await server.stderr).toBe("");
  await until(() => !isRunning(job));
});

test("a steering message that a run at its limit never reads begins the next run", async () => {
  const held = Promise.withResolvers();
  using user = setUp([() => held.promise, { text: "Heard." }]);
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  await server.say(id, "first", { max_turns: 1 });
  await until(() => user.server.requests.length === 1);
  expect((await server.say(id, "second")).body.steered).toBe(true);
  held.resolve(DONE);
  await stream.see("run.ended", 2);
  expect(user.server.requests.at(-1).userTexts).toEqual(["first", "second"]);
});

test.each(["cancel", "shutdown"])("a steering message that a %s overtakes is handed back", async (way) => {
  using user = setUp([STALL]);
  await using server = await serve(user);
  const id = await server.create();
  const stream = await server.follow(id);
  await server.say(id, "first");
  await until(() => user.server.requests.length === 1);
  const waiting = server.say(id, "second", { wait: true });
  await stream.see("prompt.queued");
  await (way === "cancel" ? server.post(`/v1/sessions/${id}/cancel`) : server.child.kill());
  expect(await waiting).toMatchObject(way === "cancel" ? { body: { returned: "second" } } : { status: 503 });
  await stream.see("prompt.returned");
  expect(stream.frames.find(({ event }) => event === "prompt.returned").data.data.text).toBe("second");
  expect(user.server.requests).toHaveLength(1);
});
