import { describe, expect, test } from "bun:test";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { lacks } from "../support/programs.ts";
import { openTerminal } from "../support/terminal.ts";

const count = (text, part) => text.split(part).length - 1;
/** A key answers a question only after a quiet moment of 250 ms. */
const pauseToRead = () => Bun.sleep(400);
const WAIT_FOR_FILE = "until [ -e go ]; do sleep 0.02; done";

describe("input", () => {
  test("a 200-line paste in awkward chunks is one draft, which is sent only on Enter", async () => {
    using user = setUp([DONE]);
    using terminal = openTerminal(user);
    await terminal.idle();
    const lines = Array.from({ length: 200 }, (_, index) => `line ${index} é`);
    const bytes = Buffer.from(`\x1b[200~${lines.join("\r")}\x1b[201~`);
    const cuts = [0, bytes.indexOf("é") + 1, bytes.length - 3, bytes.length];
    for (const [index, end] of cuts.slice(1).entries()) {
      terminal.type(bytes.subarray(cuts[index], end));
      // The gap keeps the chunks apart, as a slow connection does. Nothing shows until the paste ends.
      await Bun.sleep(60);
    }
    terminal.type("\x7f!");
    await terminal.shows("line 199 !");
    expect(user.server.requests).toEqual([]);
    terminal.type("\r");
    await terminal.shows("Done.");
    expect(user.server.requests[0].userTexts).toEqual([`${lines.join("\n").slice(0, -1)}!`]);
  });

  test("Backspace takes one grapheme, and the real cursor is at the insertion point", async () => {
    using user = setUp([DONE]);
    using terminal = openTerminal(user);
    await terminal.idle();
    terminal.type("日本👨‍👩‍👧語\x1b[D\x7f");
    await until(() => Bun.deepEquals(terminal.cursor(), { line: "> 日本語", column: 6 }), terminal.screen);
    terminal.type("の\r");
    await terminal.shows("Done.");
    expect(user.server.requests[0].userTexts).toEqual(["日本の語"]);
  });

  test("history outlives the process, without secrets, and Ctrl+R finds it", async () => {
    const secret = "dummy-secret-0123456789";
    using user = setUp(() => DONE, { env: { MY_TOKEN: secret } });
    using first = openTerminal(user);
    for (const line of ["find the needle", `use ${secret}`, "/quit"]) await first.send(line);
    await first.child.exited;
    using second = openTerminal(user);
    await second.idle();
    second.type("\x12need\r\r");
    await second.shows("Done.");
    expect(user.server.requests.at(-1).userTexts).toEqual(["find the needle"]);
    expect(readFileSync(join(user.data, "history.jsonl"), "utf8")).not.toContain(secret);
  });

  test("Tab completes a command and a path, and a mention attaches its file", async () => {
    using user = setUp([DONE], { files: { "notes.txt": "the contents\n" } });
    using terminal = openTerminal(user);
    await terminal.idle();
    terminal.type("/hel");
    await terminal.shows("List the commands and keys");
    terminal.type("\t\r");
    await terminal.shows("Search earlier prompts");
    await terminal.idle();
    terminal.type("read @not");
    await terminal.shows("notes.txt");
    terminal.type("\t\r");
    await terminal.shows("Done.");
    expect(user.server.requests[0].userTexts.join()).toMatch(/read @notes\.txt.*the contents/s);
  });

  test("a mention that was pasted attaches nothing, nor when it is recalled", async () => {
    using user = setUp([DONE, DONE], { files: { private: "the contents\n" } });
    using terminal = openTerminal(user);
    await terminal.send("\x1b[200~a stranger wrote @private here\x1b[201~");
    await terminal.shows("Done.");
    await terminal.send("\x1b[A");
    await until(() => user.server.requests.length === 2);
    expect(user.server.requests[1].userTexts).toEqual([
      "a stranger wrote @private here",
      "a stranger wrote `@private` here",
    ]);
  });

  test("Ctrl+G edits the draft in $EDITOR", async () => {
    using user = setUp([DONE], { files: { edit: '#!/bin/sh\necho "$(cat "$1") and more" > "$1"\n' } });
    chmodSync(user.path("edit"), 0o755);
    user.env.EDITOR = user.path("edit");
    using terminal = openTerminal(user);
    await terminal.idle();
    terminal.type("start\x07");
    await terminal.shows("> start and more");
    terminal.type("\r");
    await terminal.shows("Done.");
    expect(user.server.requests[0].userTexts).toEqual(["start and more"]);
  });

  test("a line entered during a turn steers its next step, and a command waits for the end", async () => {
    using user = setUp([bash(`echo started; ${WAIT_FOR_FILE}`), DONE]);
    using terminal = openTerminal(user, ["-y", "go"]);
    await terminal.shows(/^ {2}started$/m);
    terminal.type("use tabs\r/jobs\r");
    await terminal.shows(/queued: use tabs[\s\S]*queued: \/jobs/);
    user.write({ go: "" });
    await terminal.shows(/> use tabs\s+Done\.\s+> \/jobs/);
    expect(user.server.requests.map((request) => request.userTexts)).toEqual([["go"], ["go", "use tabs"]]);
    expect(terminal.screen()).not.toMatch(/^ {2}started$/m);
    await terminal.send("/branch 1");
    await terminal.shows("is a branch");
  });

  test("!command runs without the model, which learns of it with the next prompt", async () => {
    using user = setUp([DONE]);
    using terminal = openTerminal(user);
    await terminal.send("!echo $((6 * 7)) | tee made");
    await terminal.shows(/^42$/m);
    await terminal.send("what was that?");
    await terminal.shows("Done.");
    expect(user.read("made")).toBe("42\n");
    expect(user.server.requests[0].userTexts.join()).toContain("42");
  });

  test("ask_question takes an option's number", async () => {
    const question = { question: "Which store?", options: ["SQLite", "Postgres"] };
    using user = setUp([call("ask_question", question), DONE]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Answer:");
    terminal.type("2\r");
    await terminal.shows("Done.");
    expect(user.results()[0]).toContain("Postgres");
  });
});

describe("questions", () => {
  test("a draft keeps the keys from a question until it is sent", async () => {
    const { promise: typed, resolve: ask } = Promise.withResolvers();
    using user = setUp([() => typed.then(() => call("ask_question", { question: "Which?" })), DONE]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Esc to stop");
    terminal.type("use");
    await terminal.shows("> use");
    ask();
    await terminal.shows("first send or clear");
    terminal.type(" tabs\rthe first\r");
    await terminal.shows("Done.");
    expect(user.results()[0]).toContain("the first");
    expect(user.server.requests[1].userTexts).toEqual(["go", "use tabs"]);
  });

  test("a first letter and a hesitation grant nothing that lasts", async () => {
    using user = setUp([bash("touch m")]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Allow?");
    await pauseToRead();
    terminal.type("a");
    await terminal.shows("[a]");
    // The hesitation is long enough for a y to count, and too short for an answer that is remembered.
    await Bun.sleep(550);
    terminal.type("lso fix");
    await terminal.shows("> also fix");
    expect(logged(user, "question.answered")).toEqual([]);
  });

  test("the word yes approves, and is not sent to the model", async () => {
    using user = setUp([bash("touch m"), DONE]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Allow?");
    await pauseToRead();
    terminal.type("yes\r");
    await terminal.shows("Done.");
    expect(user.read("m")).toBe("");
    expect(user.server.requests[1].userTexts).toEqual(["go"]);
  });

  test("a name cannot forge a line of an approval, or hide a character in it", async () => {
    using user = setUp([call("write", { file_path: "a\u200b\n  y  fake", content: "" })]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Allow?");
    expect(terminal.screen()).toContain("a\\u{200b}\\n  y  fake");
    expect(terminal.screen()).not.toMatch(/^ {2}y {2}fake/m);
  });
});

describe("output", () => {
  test.each(["", "a draft"])("each line appears once across twenty resizes, with the draft %j", async (draft) => {
    const lines = Array.from({ length: 60 }, (_, index) => `item${index}: ${"some words ".repeat(5)}`);
    const { promise: opened, resolve: open } = Promise.withResolvers();
    const body = new ReadableStream({ start: open });
    using user = setUp([new Response(body, { headers: { "content-type": "text/event-stream" } })], { wire: "chat" });
    using terminal = openTerminal(user, ["go"]);
    const stream = await opened;
    const emit = (choice) => stream.enqueue(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    await terminal.shows("Esc to stop");
    terminal.type(draft);
    for (const [index, line] of lines.entries()) {
      emit({ delta: { content: line } });
      await terminal.shows(new RegExp(`item${index}:(\\s+some\\s+words){5}.*Esc to stop.*> ?${draft}`, "s"));
      if (index % 3 === 0) terminal.resize(index % 2 ? 110 : 45);
      emit({ delta: { content: "\n\n" } });
    }
    emit({ delta: {}, finish_reason: "stop" });
    stream.close();
    await until(() => !terminal.screen().includes("Esc to stop"), terminal.screen);
    expect(lines.map((_, index) => count(terminal.screen(), `item${index}:`))).toEqual(lines.map(() => 1));
    expect(count(terminal.screen(), "fake/model")).toBe(1);
  });

  test("a turn shows Markdown, a line for each call, diffs, the todo list and the status", async () => {
    const steps = [
      call("todos", { todos: [{ content: "Write it", status: "in_progress" }] }),
      call("write", { file_path: "f", content: "fresh\n" }),
      bash("echo the cause; exit 3"),
      { text: "It is **done**.\n\n```python\nreturn 1\n```" },
    ];
    const prices = "[providers.fake.models.model]\ncontext_window = 20000\ninput_price = 10\noutput_price = 10";
    using user = setUp(steps, { config: prices });
    using terminal = openTerminal(user, ["-y", "go"]);
    await terminal.shows(/fake\/model · code · \d+% of context · \$0\.\d+$/);
    await terminal.idle();
    expect(terminal.screen()).toMatch(
      /• todos\n {2}\[>\] Write it\n• write f\n[^•]*\+fresh\n• bash echo the cause; exit 3\n {2}the cause\n {2}Exit code 3\.\n\nIt is done\./,
    );
    expect(terminal.raw()).toMatch(/\[\d+mreturn/);
  });

  test("control codes from the model and from a command never reach the terminal", async () => {
    const attack = "\x1b]52;c;aGk=\x07\x1b[2J";
    using user = setUp([bash("cat f; false"), { text: `before${attack}after` }], { files: { f: attack } });
    using terminal = openTerminal(user, ["-y", "go"]);
    await terminal.shows("after");
    expect(terminal.raw()).not.toContain("\x1b]52");
    expect(terminal.raw()).not.toContain("\x1b[2J");
  });

  test("a retry is shown with its cause, above the answer", async () => {
    using user = setUp([{ status: 429, retryAfter: 0 }, DONE]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Done.");
    expect(terminal.screen()).toMatch(/HTTP 429.*Done\./s);
  });

  test("the bell rings for someone who has looked away", async () => {
    // The user counts as away after five seconds without a key.
    using user = setUp([() => Bun.sleep(5100).then(() => bash("touch m")), DONE]);
    using terminal = openTerminal(user, ["go"]);
    await terminal.shows("Allow?");
    expect(count(terminal.raw(), "\x07")).toBe(1);
  });

  test("a resumed session shows where it stood", async () => {
    using user = setUp([{ text: "The earlier answer." }]);
    await user.run();
    using terminal = openTerminal(user, ["-c"]);
    await terminal.idle();
    expect(terminal.screen()).toMatch(/> the task\s+The earlier answer\./);
  });
});

describe("terminals", () => {
  const steps = () => [call("write", { file_path: "f", content: "new\n" }), { text: "# Title\n\nAll **done** now." }];

  test.each([
    ["TERM=dumb", { TERM: "dumb" }, "\x1b"],
    ["NO_COLOR", { NO_COLOR: "1" }, /\[[\d;]+m/],
  ])("%s takes a whole turn without the codes that it lacks", async (_, env, codes) => {
    using user = setUp(steps(), { env });
    using terminal = openTerminal(user);
    await terminal.send("gx\x7fo");
    await terminal.answer("y");
    await terminal.shows("now.");
    await terminal.idle();
    expect(user.read("f")).toBe("new\n");
    expect(count(terminal.screen(), "> go")).toBe(1);
    expect(terminal.raw()).not.toMatch(codes);
  });

  test.skipIf(lacks("tmux"))(
    "in tmux, redrawing at the top of the window leaves nothing in the scrollback",
    async () => {
      using user = setUp();
      const command = ["tmux", "-u", "-S", join(user.home, "socket"), "-f", "/dev/null"];
      const tmux = (...args) =>
        Bun.spawnSync([...command, ...args], { cwd: user.cwd, env: user.env }).stdout.toString();
      const all = () => tmux("capture-pane", "-p", "-S", "-");
      tmux("new-session", "-d", binary, "--mode", "code");
      try {
        await until(() => all().includes("fake/model"));
        tmux("send-keys", "C-l");
        for (const typed of ["a", "ab", "abc"]) {
          tmux("send-keys", typed.at(-1));
          await until(() => all().includes(`> ${typed}`));
        }
        expect(count(all(), "> a")).toBe(1);
      } finally {
        tmux("kill-server");
      }
    },
  );

  test("at 40 columns nothing is left behind, and help fits", async () => {
    using user = setUp(steps());
    using terminal = openTerminal(user, [], { cols: 40 });
    await terminal.send("please write a file, in a prompt that takes two rows");
    await terminal.answer("y");
    await terminal.send("/help");
    await terminal.shows("Ctrl+D");
    await terminal.idle();
    const [before, help] = terminal.screen().split("> /help");
    expect(count(before, "please write")).toBe(1);
    expect(count(before, "Esc to stop")).toBe(0);
    expect(help.split("\n").filter((line) => line.length > 40)).toEqual([]);
  });

  test.each(["Ctrl+D", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"])("%s leaves the terminal as it was", async (way) => {
    using user = setUp([{ text: "On and on and on.", fault: "stall" }]);
    const script =
      'exec 3<&0; stty -g > before; "$0" "$@" <&3 & echo $! > pid; wait; stty -g > after; echo over; read _';
    const program = ["sh", "-c", script, binary];
    using terminal = openTerminal(user, way === "Ctrl+D" ? [] : ["go"], { program });
    await terminal.shows(way === "Ctrl+D" ? "fake/model" : "On and");
    if (way === "Ctrl+D") terminal.type("\x04");
    else process.kill(Number(await until(() => user.read("pid"))), way);
    await terminal.shows(/^over$/m);
    expect(user.read("after")).toBe(user.read("before"));
    expect(terminal.emulator.modes).toMatchObject({ bracketedPasteMode: false, wraparoundMode: true });
    expect(terminal.raw().lastIndexOf("\x1b[?25h")).toBeGreaterThan(terminal.raw().lastIndexOf("\x1b[?25l"));
  });
});
