import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { bash, DONE, setUp } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { openTerminal } from "../support/terminal.ts";

test("a chain of allowed commands asks nothing, and with one more asks once, for that one", async () => {
  const chain = "cd sub && mkdir -p made && touch made/a && ls made | head -1";
  using user = setUp([bash(chain), bash(`${chain} && rm made/a`), DONE], {
    files: { "sub/file": "" },
    config: '[permissions]\nallowed_commands = ["mkdir", "touch"]',
  });
  using terminal = openTerminal(user, ["go"]);
  await terminal.answer("y");
  await terminal.see("Done.");
  expect(user.results()).toEqual([
    "a\n[Exit code 0.]\n[Created sub/made/a.]",
    expect.stringContaining("a\n[Exit code 0.]\n[Deleted sub/made/a."),
  ]);
  expect(logged(user, "question.asked")).toMatchObject([{ parts: [{ action: "run rm made/a" }] }]);
});

test("no part of a script that does not parse runs, even under -y", async () => {
  using user = setUp([bash("touch m\n("), DONE]);
  await user.run("-y");
  expect(user.results()).toEqual([expect.stringContaining("syntax error")]);
  expect(existsSync(user.path("m"))).toBe(false);
});

test.skipIf(process.platform !== "linux")("a gigabyte of output in one line is drained in flat memory", async () => {
  const peakMibOf = (pid) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
  const script = "echo $$ > shell; head -c 1000000000 /dev/zero; echo; echo last; exit 3";
  const measure = () => ({ text: JSON.stringify([child.pid, user.read("shell").trim()].map(peakMibOf)) });
  using user = setUp([bash(script, { timeout: 600 }), measure]);
  const child = user.start(["run", "go", "-y"]);
  const peaks = JSON.parse(await child.stdout.text());
  expect(user.results()[0]).toMatch(/MiB omitted.*last\n\[Exit code 3\.\]\n\[Created shell\.\]$/s);
  expect(Math.max(...peaks)).toBeLessThan(200);
});
