// A command's result is true, and spends few tokens.
import { describe, expect, test } from "bun:test";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { bash, DONE, setUp } from "../support/bmo.ts";

const FILES = {
  fails: "echo one failed; exit 1",
  passes: "echo all passed",
  flaky: "[ -e tried ] || { touch tried; exit 1; }",
  "sub dir/here.txt": "below\n",
};

/** Runs one command under `-y`, and gives its result and how the handoff tells of it. */
async function run(script, { files = FILES, more = {}, config = "" } = {}) {
  using user = setUp([bash(script, more), DONE], { files, config });
  await user.run("-y");
  const { checks } = await user.json("session", "capsule");
  return { result: user.results()[0], outcome: checks[0]?.outcome };
}

describe("a failure that the exit code hides", () => {
  test.each([
    "sh fails | tail -3",
    "sh fails 2>&1 | grep one | cat",
    "sh fails; echo done",
    "sh fails > log 2>&1\ntail log",
    "sh fails || true",
    "(sh fails | tail) && echo fine",
    "out=$(sh fails); echo $out",
    "if sh fails; then echo good; else echo bad; fi",
  ])("is named in %j", async (script) => {
    const { result, outcome } = await run(script);
    expect(result).toContain("[Exit code 0, but `sh fails` exited with 1.]");
    expect(outcome).toBe("failed");
  });

  test("is named beside another exit code, and so is a program that is missing", async () => {
    const { result } = await run("no-such-runner -q | tail; exit 3");
    expect(result).toEndWith("[Exit code 3, and `no-such-runner -q` exited with 127.]");
  });

  test("is not made of SIGPIPE, but a program that it ends has not passed either", async () => {
    const { result, outcome } = await run("sh -c 'while :; do echo y; done' | head -1");
    expect(result).toBe(
      "y\n[Exit code 0, but a closed pipe cut `sh -c 'while :; do echo y; done'` short, with no result.]",
    );
    expect(outcome).toBeUndefined();
  });

  test("may be the work of head", async () => {
    const { result } = await run("sh fails | head -1");
    expect(result).toBe("one failed\n[Exit code 0, but `sh fails` exited with 1 (head may have closed its pipe).]");
  });

  test.each([
    ["a reader that SIGPIPE ends", "seq 1 1000000 | head -1"],
    ["a grep that finds nothing", "sh passes | grep failed | cat"],
    ["a grep with settings that finds nothing", "sh passes | GREP_COLORS=x grep failed | cat"],
    ["a comparison", "diff fails passes | wc -l"],
    ["a failure that a later try mends", "until sh flaky; do :; done"],
    [
      "a job that the script ends",
      "sh -c 'touch up; exec sleep 60' & until [ -e up ]; do :; done; kill $!; wait; true",
    ],
  ])("is not made of %s", async (_, script) => {
    const { result, outcome } = await run(script);
    expect(result).toContain("[Exit code 0.]");
    expect(outcome).toBe("passed");
  });
});

test("a check stays in the handoff however much a hook says after it", async () => {
  const config = `[[options.hooks.runloop.post_tool_use]]\ncommand = "seq 1 2000 >&2; exit 2"\n`;
  const { result, outcome } = await run("sh fails", { config });
  expect(result).toContain("[Exit code 1.]");
  expect(result.length).toBeGreaterThan(1000);
  expect(outcome).toBe("failed");
});

describe("cwd", () => {
  test("is where the script starts", async () => {
    expect((await run("cat here.txt", { more: { cwd: "sub dir" } })).result).toBe("below\n[Exit code 0.]");
  });

  test("keeps all of the script from running if it is no folder", async () => {
    const { result } = await run("echo first; echo second", { more: { cwd: "$(echo missing)" } });
    expect(result).toMatch(/^.*cd: \$\(echo missing\): No such file or directory\n\[Exit code 1\.\]$/);
  });

  test("needs no approval for a read in the workspace, and is no way round a denied path", async () => {
    const steps = [bash("cat here.txt", { cwd: "sub dir" }), bash("cat key", { cwd: "private" }), DONE];
    const config = '[permissions]\ndenied_paths = ["private/key"]\n';
    using user = setUp(steps, { files: { ...FILES, "private/key": "hidden\n" }, config });
    await user.run();
    expect(user.results()).toEqual(["below\n[Exit code 0.]", expect.stringMatching(/^Refused/)]);
  });
});

describe("output", () => {
  const WARNING = "DeprecationWarning: this way of opening a pool goes away in the next version\n";
  const print = (text) => run("sh prints", { files: { prints: "cat text", text } });
  const withoutNotes = ({ result }) => result.replace(/\n\[Condensed\. .*\]\n\[Exit code 0\.\]$/, "");

  test("keeps a progress bar's last frame, and the spill file has the original", async () => {
    const text = `start\n${Array.from({ length: 3000 }, (_, done) => `\r${done + 1}/3000 fetched`).join("")}\nend\n`;
    const printed = await print(text);
    expect(withoutNotes(printed)).toBe("start\n3000/3000 fetched\nend");
    expect(readFileSync(printed.result.match(/searched in (.*)\]/)[1], "utf8")).toBe(text);
  });

  test("is condensed before it is cut, so what lies between many warnings is shown", async () => {
    const printed = await print(`${WARNING.repeat(400)}the one error\n${WARNING.repeat(400)}`);
    const counted = `${WARNING}[the line above, 399 more times]`;
    expect(withoutNotes(printed)).toStartWith(`${counted}\nthe one error\n`);
    expect(printed.result.length).toBeLessThan(500);
  });

  test("keeps the spill file of a short output that was condensed", async () => {
    const { result } = await print(WARNING.repeat(30));
    expect(readFileSync(result.match(/searched in (.*)\]/)[1], "utf8")).toBe(WARNING.repeat(30));
  });

  test.each(["cat text", "sh passes >/dev/null; sed -n 1,99p text", "cat < text"])("of %j is exact", async (script) => {
    const text = `${WARNING.trim()}   \n`.repeat(40);
    expect((await run(script, { files: { ...FILES, text } })).result).toBe(`${text}[Exit code 0.]`);
  });

  test("that is binary data is not sent as text", async () => {
    const files = { ...FILES, "a.bin": randomBytes(20_000) };
    const { result } = await run("echo before the data; cat a.bin; printf '\\nafter the data\\n'", { files });
    expect(result).toMatch(/^before the data\n[\s\S]*\[\d+ characters that are not text\]\n[\s\S]*after the data\n/);
    expect(result.length).toBeLessThan(600);
  });

  test("has a key masked though the lines that mark it as one repeat", async () => {
    const makeKey = () => generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
    const keys = [makeKey(), makeKey()];
    const filler = Array.from({ length: 30 }, (_, line) => `${line} ${WARNING}`).join("");
    const { result } = await print(keys.map((key) => filler + key).join(""));
    expect(result).toContain("[Condensed.");
    for (const key of keys) expect(result).not.toContain(key.split("\n")[1]);
  });
});
