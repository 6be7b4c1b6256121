import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { openProject } from "../../src/app.ts";
import { bash, call, DONE, isRunning, outcomeOf, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { lacks } from "../support/programs.ts";
import { enterLines, openTerminal } from "../support/terminal.ts";

const write = (file_path, content = "new\n") => call("write", { file_path, content });

test("the REPL streams an answer, and Esc interrupts it, keeping what was said", async () => {
  using user = setUp([{ text: "The first half, and then the rest.", fault: "stall" }, DONE]);
  using terminal = openTerminal(user, ["hello there"]);
  await terminal.see("The first");
  terminal.type("\x1b");
  await terminal.see("Interrupted.");
  await terminal.send("go on");
  await terminal.see("Done.");
  expect(JSON.stringify(user.server.requests[1].body.messages)).toMatch(/hello there.*The first.*go on/);

  await terminal.idle();
  terminal.type("junk\x03\x03");
  await terminal.see("Quit?");
  terminal.type("\x03");
  expect(await terminal.child.exited).toBe(0);
});

test("an approval shows the diff; yes is for once, and no carries a reason", async () => {
  using user = setUp([write("a"), write("b"), DONE]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("+new");
  await terminal.answer("y");
  await terminal.answer("n");
  await terminal.see("Say why");
  terminal.type("wrong name\r");
  await terminal.see("Done.");
  expect(user.read("a")).toBe("new\n");
  expect(existsSync(user.path("b"))).toBe(false);
  expect(user.results()[1]).toContain("wrong name");
});

test("all workspace edits can be approved for the session, but not protected files", async () => {
  using user = setUp([write("a"), write("b"), write("bmo.toml", "#"), DONE]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.answer("e");
  await terminal.see("write bmo.toml (protected file)");
  await terminal.answer("y");
  await terminal.see("Done.");
  expect(logged(user, "question.asked").map((question) => question.remember.length)).toEqual([1, 0]);
  expect(user.read("b")).toBe("new\n");
});

test("an approval is remembered for the session, or for the project until it is revoked", async () => {
  const both = [bash("mkdir -p session"), bash("touch project")];
  using user = setUp([...both, DONE, ...both, DONE, ...both, DONE, ...both, DONE]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.answer("s");
  await terminal.answer("a");
  await terminal.see("Done.");
  await terminal.send("/quit");
  await terminal.child.exited;

  const refused = async (...args) => (await user.run(...args)).denied.map((each) => each.action);
  expect(await refused("-c")).toEqual([]);
  expect(await refused()).toEqual(["run mkdir -p session"]);
  await user.bmo("trust", "--revoke");
  expect(await refused()).toHaveLength(2);
});

test.skipIf(lacks("git"))(
  "a chain of allowed commands needs no prompt, and one prompt names what is added",
  async () => {
    const chain = "cd . && git log --oneline | head -1";
    using user = setUp([bash(chain), bash(`${chain}; for n in 1 2; do touch "m$n"; done`), DONE]);
    Bun.spawnSync(["git", "init"], { cwd: user.cwd, env: user.env });
    using terminal = openTerminal(user, ["go"]);
    await terminal.answer("y");
    await terminal.see("Done.");
    expect(logged(user, "question.asked").map(({ parts }) => parts.map((part) => part.action))).toEqual([
      ['run touch "m$n"'],
    ]);
    expect(existsSync(user.path("m2"))).toBe(true);
  },
);

test("a question in the middle of a script stops its clock", async () => {
  using user = setUp([bash("$(echo mkdir) made", { timeout: 2 }), DONE]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.answer("y", 2200);
  await terminal.see("Done.");
  expect(user.results()).toEqual(["[Exit code 0.]"]);
});

test("typing ahead never answers a prompt, and is kept as the next draft", async () => {
  const { promise: typing, resolve: startTyping } = Promise.withResolvers();
  using user = setUp([() => typing.then(() => write("m")), DONE]);
  using terminal = openTerminal(user, ["go"]);
  await until(() => user.server.requests.length === 1);
  terminal.type("also s");
  await terminal.shows("> also s");
  startTyping();
  await terminal.see("Allow? ");
  for (const key of "ay y\r") {
    terminal.type(key);
    // The keys come at the pace of quick typing.
    await Bun.sleep(20);
  }
  terminal.type("\x1b");
  await terminal.see("Interrupted.");
  await terminal.see("> also say y");
  expect(logged(user, "question.answered")).toEqual([]);
  expect(existsSync(user.path("m"))).toBe(false);
});

test("a file that the user changes while the approval waits is not overwritten", async () => {
  using user = setUp([call("view", { file_path: "f" }), write("f"), DONE], { files: { f: "old\n" } });
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("needs approval");
  user.write({ f: "the user's\n" });
  await terminal.answer("y");
  await terminal.see("Done.");
  expect(user.read("f")).toBe("the user's\n");
  expect(user.results()[1]).toContain("View it and try again");
});

test("control codes in a command cannot disguise it in the prompt", async () => {
  using user = setUp([bash("touch 'a\r\x1b[2Kls'")]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("Allow? ");
  expect(terminal.raw()).toContain("a\\u000d\\u001b[2Kls");
  expect(terminal.raw()).not.toContain("\x1b[2Kls");
});

test("another process can answer a question, and cancel the run", async () => {
  using user = setUp([write("m"), { text: "Working on and on.", fault: "stall" }]);
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("Allow? ");
  const other = openProject({ folder: user.cwd, env: user.env });
  const [{ id: session }] = other.listSessions(1, 0);
  other.answerApproval(session, { id: logged(user, "question.asked")[0].id, choice: "once" });
  await terminal.see("Working");
  other.cancel(session);
  await terminal.see("Interrupted.");
  await other.close();
  expect(user.read("m")).toBe("new\n");
});

test("a paste of several lines is one prompt, /jobs lists jobs, and /new ends them", async () => {
  using user = setUp([bash("sh -c 'echo $$ > pid; sleep 600'", { background: true }), DONE]);
  using terminal = openTerminal(user, ["-y"]);
  await terminal.send("\x1b[200~one\r\ttwo\x1b[201~");
  await terminal.see("Done.");
  await terminal.send("/jobs");
  await terminal.see("job_1  running  sh");
  const pid = Number(await until(() => existsSync(user.path("pid")) && user.read("pid")));
  await terminal.send("/new");
  await until(() => !isRunning(pid));
  expect(user.server.requests[0].userTexts).toEqual(["one\n\ttwo"]);
});

test("what is piped to bare bmo is one prompt, of which no line is carried out, and nobody can approve", async () => {
  using user = setUp([write("m"), DONE]);
  const document = "!touch ran\n\n/quit\ntwo\n";
  const outcome = await outcomeOf(user.start([], Buffer.from(document)));
  expect(outcome).toMatchObject({ code: 3, stdout: "Done.\n", stderr: expect.stringContaining("Refused: write m") });
  expect(user.server.requests.at(-1).userTexts).toEqual([document]);
  expect(existsSync(user.path("ran"))).toBe(false);
  expect(await user.bmo()).toMatchObject({ code: 2, stderr: expect.stringContaining("There is no task") });
  expect(await user.bmo("/status")).toMatchObject({ code: 2, stderr: expect.stringContaining("needs a terminal") });
});

const paste = (text) => `\x1b[200~${text}\x1b[201~`;

test("pasted text never begins a command, even when it is recalled, and a typed ! runs a pasted one", async () => {
  using user = setUp(() => DONE);
  const texts = ["!touch m\nprint(1)", "![img](a.png)", " ! [rejected] main", "/quit", "/mode plan"];
  await enterLines(user, [...texts.map(paste), `!${paste("touch typed")}`, paste("!touch m")]);
  await enterLines(user, ["\x1b[A"]);
  const prompts = user.server.requests.map(({ userTexts }) => userTexts.at(-1));
  expect(prompts).toEqual([...texts, "!touch m", "!touch m"]);
  expect(existsSync(user.path("m"))).toBe(false);
  expect(existsSync(user.path("typed"))).toBe(true);
});

test("text that is pasted during a turn steers it, and is no command", async () => {
  const held = Promise.withResolvers();
  using user = setUp([() => held.promise, DONE]);
  using terminal = openTerminal(user);
  await terminal.send("go");
  await until(() => user.server.requests.length === 1);
  terminal.type(`${paste("!touch m")}\r`);
  await until(() => logged(user, "prompt.queued").length > 0);
  held.resolve(DONE);
  await until(() => user.server.requests.length === 2);
  await terminal.idle();
  expect(user.server.requests[1].userTexts).toEqual(["go", "!touch m"]);
  expect(existsSync(user.path("m"))).toBe(false);
});

test("a document that is given as the first prompt is no script", async () => {
  using user = setUp([DONE]);
  await enterLines(user, [], ["!touch m\nmore"]);
  expect(user.server.requests[0].userTexts).toEqual(["!touch m\nmore"]);
  expect(existsSync(user.path("m"))).toBe(false);
});

test("a sentence that begins with a slash is a prompt, and a lone or misspelt command is an error", async () => {
  using user = setUp(() => DONE);
  const sentences = ["/login page is broken", "/tmp is full", "/new users cannot sign up"];
  const { shown } = await enterLines(user, ["/login", "/modle fake/model", ...sentences]);
  expect(shown).toMatch(/There is no \/login.*There is no \/modle. Did you mean \/model\?/s);
  expect(user.server.requests.at(-1).userTexts).toEqual(sentences);
});

test("what is piped in beside a prompt is its material, and no line of it is carried out", async () => {
  using user = setUp([DONE]);
  const outcome = await outcomeOf(user.start(["review this"], Buffer.from(" !touch m\n/quit\n")));
  expect(outcome).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(existsSync(user.path("m"))).toBe(false);
  expect(user.server.requests.map(({ userTexts }) => userTexts)).toEqual([[expect.stringContaining("!touch m")]]);
});
