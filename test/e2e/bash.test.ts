import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, statSync } from "node:fs";
import { bash, call, DONE, isRunning, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";

/** `TREE` starts a plain child, one in its own group and one in its own session. Each writes its id to `pids`. */
const SLEEPER = "sh -c 'echo $$ >> pids; exec sleep 600'";
const TREE = `${SLEEPER} & timeout 600 ${SLEEPER} & setsid ${SLEEPER} & until [ "$(cat pids | wc -l)" = 3 ]; do sleep 0.01; done; touch ready`;
const allGone = (user) => until(() => !user.read("pids").trim().split("\n").map(Number).some(isRunning));

test("each call starts afresh, with no terminal and no input to wait for", async () => {
  const steps = [
    bash("x=1; f() { :; }; cd /; umask 077"),
    bash('echo "[$x] $(type -t f)$PWD"; cat; read -r line; cat /dev/tty'),
  ];
  using user = setUp([...steps, DONE]);
  await user.run("-y");
  expect(user.results()[1]).toMatch(new RegExp(`^\\[\\] ${user.cwd}\\n.*/dev/tty.*\\n\\[Exit code 1\\.\\]$`));
});

test("huge output keeps its head, tail and exit code, and its capped spill file is free to read", async () => {
  const spillFile = (request) => /\S+\.log/.exec(request.results[0].text)[0];
  const steps = [
    bash("echo first; head -c 200000000 /dev/zero | tr '\\0' x; echo; echo last; exit 3", { timeout: 600 }),
    DONE,
  ];
  using user = setUp([...steps, (request) => call("view", { file_path: spillFile(request), limit: 1 }), DONE]);
  await user.run("-y");
  expect(await user.run("-c")).toMatchObject({ code: 0 });

  const [output, viewed] = user.results();
  expect(output).toMatch(/^first\nx+\n\[190\.7 MiB omitted\. The first 16 MiB .*\]\nx+\nlast\n\[Exit code 3\.\]$/);
  expect(output.length).toBeLessThan(30_000);
  expect(statSync(spillFile(user.server.requests[1])).size).toBe(16 * 1024 * 1024);
  expect(viewed).toStartWith("1|first");
});

test("a busy loop is ended by its timeout, with what it printed", async () => {
  using user = setUp([bash("echo begun; while :; do :; done", { timeout: 2 }), DONE]);
  await user.run("-y");
  expect(user.results()[0]).toMatch(/^begun\n\[It was killed after its timeout of 2 s/);
});

describe.skipIf(lacks("ps", "setsid", "timeout"))("the whole process tree ends", () => {
  test("at a timeout", async () => {
    using user = setUp([bash(`${TREE}; sleep 600`, { timeout: 3 }), () => allGone(user).then(() => DONE)]);
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    expect(existsSync(user.path("ready"))).toBe(true);
  });

  test.each(["SIGINT", "SIGTERM", "SIGKILL"])("when bmo gets %s", async (signal) => {
    using user = setUp([bash(`${TREE}; sleep 600`)]);
    const child = user.start(["run", "x", "-y"]);
    await until(() => existsSync(user.path("ready")));
    child.kill(signal);
    expect(await allGone(user)).toBe(true);
  });

  test("with bmo, though the call that put it in the background returned at once", async () => {
    using user = setUp([bash(`${TREE}; echo ok`), bash("kill -0 $(cat pids) && echo alive"), DONE]);
    await user.run("-y");
    expect(user.results()).toEqual([expect.stringMatching(/ok\n\[Exit code 0\. .*job_1/), "alive\n[Exit code 0.]"]);
    expect(await allGone(user)).toBe(true);
  });

  test("at job_kill", async () => {
    const kill = () => until(() => existsSync(user.path("ready"))).then(() => call("job_kill", { job_id: "job_1" }));
    using user = setUp([bash(`${TREE}; wait`, { background: true }), kill, () => allGone(user).then(() => DONE)]);
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    expect(user.results()[1]).toContain("The job was killed.");
  });
});

test("a job lasts across calls, and each read gives what is new", async () => {
  const job = bash("until [ -e go ]; do sleep 0.01; done; echo late; exit 4", { background: true });
  const read = (more) => call("job_output", { job_id: "job_1", ...more });
  using user = setUp([
    job,
    bash("touch go"),
    read({ wait: 60 }),
    read(),
    call("job_output", { job_id: "7" }),
    DONE,
    read(),
    DONE,
  ]);
  await user.run("-y");
  await user.run("-c");
  expect(user.results()).toEqual([
    expect.stringMatching(/^\[Running\. It is job_1/),
    "[Exit code 0.]\n[Created go.]",
    "late\n[Exit code 4.]",
    "[Exit code 4.]",
    expect.stringContaining("Use one of: job_1"),
    expect.stringContaining("ended when bmo did"),
  ]);
});

test("a server started with & answers the next call", async () => {
  const files = {
    "serve.js":
      'await Bun.write("url", Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("pong") }).url.href);',
    "ask.js": 'console.log(await (await fetch(await Bun.file("url").text())).text());',
  };
  using user = setUp([bash('"$BUN" serve.js & until [ -s url ]; do sleep 0.01; done'), bash('"$BUN" ask.js'), DONE], {
    files,
    env: { BUN: process.execPath },
  });
  await user.run("-y");
  expect(user.results()[1]).toBe("pong\n[Exit code 0.]");
});

test("colour codes are dropped, and one that is never closed hides nothing", async () => {
  using user = setUp([bash("printf '\\033[1;31mred\\033[0m \\033]0;x\\nFAILED \\302\\235 too\\n'"), DONE]);
  await user.run();
  expect(user.results()[0]).toMatch(/^red .*\nFAILED . too\n/);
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
