import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, DONE, setUp, until } from "../../../support/bmo.ts";
import { openSession } from "../../../support/project.ts";

const SECRET = "sk-dummy-0123456789abcdefghij";
const WAIT = "until [ -e go ]; do sleep 0.02; done";
const withSecret = { env: { SOME_API_KEY: SECRET }, files: { leak: `${SECRET}\n` } };

test("the user's command runs unasked before any prompt, and the model learns of it, masked", async () => {
  await using user = await openSession([DONE], withSecret);
  const { text, exitCode } = await user.slash("shell", { script: "cat leak; echo x > bmo.toml; exit 3" });
  expect(text).toBe("[masked:SOME_API_KEY]\n[Exit code 3.]");
  expect(exitCode).toBe(3);
  expect(user.read("bmo.toml")).toBe("x\n");
  expect((await user.slash("shell", { script: "echo fine" })).text).toBe("fine");

  await user.control("prompt", { text: "why?" });
  expect(user.server.requests[0].userTexts).toEqual([
    expect.stringContaining(`exit 3\n${text}`),
    expect.stringContaining("$ echo fine\nfine"),
    "why?",
  ]);
  expect(user.seen("call.finished")).toEqual([]);
});

test("a denied command is refused, whether it is written out or computed", async () => {
  await using user = await openSession([], { config: '[permissions]\ndenied_commands = ["touch"]' });
  await expect(user.slash("shell", { script: "touch made" })).rejects.toThrow("denied_commands: touch");
  expect((await user.slash("shell", { script: "$(echo hcuot | rev) made" })).text).toContain("denied_commands: touch");
  expect(existsSync(user.path("made"))).toBe(false);
});

test("the user's command shows its output as it runs, and keeps it when interrupted", async () => {
  await using user = await openSession();
  const esc = new AbortController();
  const running = user.slash("shell", { script: "echo begun; sleep 100" }, esc.signal);
  await until(() => user.seen("delta.output").length);
  esc.abort();
  expect(await running).toMatchObject({ text: "begun\n[The user interrupted it.]", exitCode: 1 });
});

test("what the user's command leaves running becomes a job", async () => {
  await using user = await openSession();
  expect((await user.slash("shell", { script: "sleep 100 &" })).text).toContain("job_1");
  expect((await user.slash("jobs")).output).toMatchObject([{ id: "job_1", running: true }]);
});

test("a running command's last lines are published masked and bounded, and only when they change", async () => {
  const script = `seq 50000; printf '%01000d\\n' 0; cat leak; ${WAIT}; sleep 0.3`;
  await using user = await openSession([bash(script), DONE], withSecret);
  const run = user.control("prompt", { text: "the task" });
  const glimpse = await until(() => user.seen("delta.output").find(({ text }) => text.includes("masked")));
  user.write({ go: "" });
  await run;
  expect(glimpse).toEqual({
    callId: user.seen("call.started")[0].callId,
    text: `49998\n49999\n50000\n${"0".repeat(400)}…\n[masked:SOME_API_KEY]`,
  });
  expect(user.seen("delta.output").at(-1)).toBe(glimpse);
});

test("stream-json carries no glimpses of output", async () => {
  using user = setUp([bash("echo begun; sleep 0.3"), DONE]);
  const { stdout } = await user.bmo("run", "-y", "the task", "--format", "stream-json");
  expect(stdout).toContain("call.finished");
  expect(stdout).not.toContain("delta.output");
});

test("the blocklist refuses the user's command while it is only being planned", async () => {
  await using user = await openSession();
  const shell = user.named("shell");
  const planOnly = { ...shell, prepare: async (...given) => ({ ...(await shell.prepare(...given)), run: () => {} }) };
  const planned = user.project.invoke(planOnly, { script: "mkfs.ext4 /dev/sdzz9" }, { session: user.session });
  await expect(planned).rejects.toThrow("built-in blocklist");
});
