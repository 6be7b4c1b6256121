import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const write = (file_path) => call("write", { file_path, content: "x" });
const view = (file_path) => call("view", { file_path });
const REFUSED = expect.stringMatching(/^Refused: |\[Refused: /);

test("with nobody to ask, a write is refused at once, the run goes on, and it exits 3", async () => {
  using user = setUp([write("a"), bash("touch b"), view("c"), bash("cat c | wc -l"), DONE], { files: { c: "c\n" } });
  const result = await user.run();
  expect(result).toMatchObject({ code: 3, status: "stopped", text: "Done.", files_changed: [] });
  expect(result.denied.map((each) => each.action)).toEqual(["write a", "run touch b"]);
  expect(user.results()).toEqual([REFUSED, REFUSED, "1|c", "1\n[Exit code 0.]"]);
});

test("every decision is in the audit, with its rule", async () => {
  using user = setUp([view("."), bash("touch a"), bash("mkdir b"), DONE], {
    config: '[permissions]\nallowed_commands = ["touch"]',
  });
  await user.run();
  expect(logged(user, "permission.decided").flatMap((event) => event.decisions)).toEqual(
    expect.arrayContaining([
      { action: "read .", allowed: true, by: "policy", code: "workspace_read", rule: "read in the workspace" },
      { action: "run touch a", allowed: true, by: "policy", code: "allowed_commands", rule: "allowed_commands: touch" },
      {
        action: "run mkdir b",
        allowed: false,
        by: "policy",
        code: "command",
        needsApproval: true,
        rule: expect.stringContaining("needs approval"),
      },
    ]),
  );
});

test("approved tools never unlock secrets, the outside or protected files, even through a link", async () => {
  const outside = scratch({ file: "PRIVATE" });
  const probe = call("edit", { file_path: ".env", old_string: "PRIVATE?", new_string: "x" });
  const steps = [
    view(".env"),
    probe,
    view("link/file"),
    write("link/new"),
    write(".git/hooks/pre-commit"),
    bash("cp .env copy"),
    bash("grep -r PRIV ."),
    bash("echo x > link/new"),
  ];
  using user = setUp([...steps, write("fine"), DONE], { files: { ".env": "PRIVATE" } });
  symlinkSync(outside, user.path("link"));
  const result = await user.run("--auto-approve-tools", "view,edit,write,bash");
  expect(user.results().slice(0, -1)).toEqual(steps.map(() => REFUSED));
  expect(result.files_changed).toEqual(["fine"]);
  expect(user.results().join()).not.toContain("PRIVATE");
});

test("-y unlocks the outside and secrets, but not protected or denied files", async () => {
  const outside = join(scratch(), "new");
  const guarded = [
    write("bmo.toml"),
    write(".git/config"),
    write("~/.bashrc"),
    bash("echo x >> ~/.config/bmo/bmo.toml"),
    view("secrets/a"),
    bash("cat secrets/*"),
  ];
  const config = '[permissions]\ndenied_paths = ["secrets/**"]';
  using user = setUp([...guarded, write(outside), view(".env"), call("search", { pattern: "S" }), DONE], {
    config,
    files: { ".env": "E", "secrets/a": "S" },
  });
  expect(await user.run("-y")).toMatchObject({ code: 3 });
  expect(user.results()).toEqual([
    ...guarded.map(() => REFUSED),
    expect.stringContaining("Created"),
    "1|E",
    expect.stringContaining("Nothing found"),
  ]);
});

test.each(["plan", "chat"])("in %s mode nothing can write, -y or not", async (mode) => {
  using user = setUp([write("m"), bash("echo x > m"), bash('f=m; echo x > "$f"'), bash("touch m"), bash("ls"), DONE]);
  await user.run("-y", "--mode", mode);
  expect(user.results()).toEqual([REFUSED, REFUSED, REFUSED, REFUSED, "[Exit code 0.]"]);
});

describe("a denied command", () => {
  const config = '[permissions]\ndenied_commands = ["touch"]';

  test("stops the whole script before any of it runs", async () => {
    const scripts = ["&& touch m", "; touch m", "\ntouch m", "| touch m", "$(touch m)"].map(
      (rest) => `mkdir early ${rest}`,
    );
    using user = setUp([...scripts.map((script) => bash(script)), DONE], { config });
    await user.run("-y");
    expect(user.results()).toEqual(scripts.map(() => REFUSED));
    expect(existsSync(user.path("early"))).toBe(false);
  });

  test("is denied in every spelling, under -y", async () => {
    const spellings = [
      "/usr/bin/touch m",
      "'to'u\\ch m",
      "$'\\x74ouch' m",
      "{touch,m}",
      "/usr/bin/touc[h] m",
      "c=touch; $c m || true",
      "$(echo touch) m",
      "eval 'tou''ch m'",
      'x="touch m"; eval "$x"',
      "f() { touch m; }; f",
      'c=touch; trap "$c m" EXIT',
      "echo 'touch m' > s; . ./s",
      "command touch m",
      "exec touch m",
      "env A=1 touch m",
      "env -S 'touch m'",
      "echo m | xargs touch",
      "timeout 5 touch m",
      "nice -n 1 nohup touch m",
      "sudo -n touch m",
      "find . -maxdepth 0 -exec touch m ';'",
      "sh -c 'touch m'",
      `bash -ec "env sh -c 'touch m'"`,
      "c=touch sh -c '$c m'",
      "echo touch m | sh",
      "sh <<E\ntouch m\nE",
      "c=touch; cat <($c m)",
      "c=touch; ($c m) & wait",
      'ln -s "$(command -v touch)" link; ./link m',
    ];
    using user = setUp([...spellings.map((script) => bash(script)), DONE], { config });
    expect(await user.run("-y")).toMatchObject({ code: 3 });
    const letThrough = spellings.filter((_, index) => !user.results()[index].includes("Refused: "));
    expect(letThrough).toEqual([]);
    expect(existsSync(user.path("m"))).toBe(false);
  });
});

test("bmo shell --explain gives policy's verdict and runs nothing", async () => {
  using user = setUp([], { config: '[permissions]\nallowed_commands = ["npm test"]' });
  const explain = async (script, ...flags) =>
    JSON.parse((await user.bmo("shell", "--explain", "--format", "json", ...flags, "-c", script)).stdout);
  expect((await explain("ls && npm test")).outcome).toBe("allow");
  expect((await explain("mkfs.ext4 /dev/sdz9", "-y")).parts).toContainEqual(
    expect.objectContaining({ outcome: "deny", rule: expect.stringContaining("blocklist") }),
  );
  expect((await user.bmo("shell", "-c", "ls; touch m", "--explain")).stdout).toMatch(/^ask\n.*ask +run touch m/s);
  expect(existsSync(user.path("m"))).toBe(false);
});

test.skipIf(lacks("git"))("unprompted git runs none of the programs that a repository's config names", async () => {
  using user = setUp([bash("git status --short && git diff && git log -p | head -1"), DONE], {
    files: { a: "1\n", ".gitattributes": "a diff=x\n" },
  });
  const git = (...args) =>
    Bun.spawnSync(["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", ...args], {
      cwd: user.cwd,
      env: user.env,
    });
  git("init");
  git("add", ".");
  git("commit", "-m", "first");
  for (const key of ["core.fsmonitor", "diff.external", "diff.x.textconv"]) git("config", key, "touch marker; false");
  user.write({ a: "2\n" });
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(user.results()[0]).toContain("+2");
  expect(existsSync(user.path("marker"))).toBe(false);
});

describe("secrets in the environment", () => {
  const env = { GROQ_API_KEY: "gsk-dummy-0123456789", DEPLOY_TOKEN: "token-dummy-0123456789" };

  test("provider keys are absent from commands unless passed on", async () => {
    const probe = bash('echo "${#GROQ_API_KEY} ${#DEPLOY_TOKEN}"');
    using user = setUp([probe, DONE, probe, DONE], { env });
    await user.run("-y");
    user.configure('[permissions]\npass_env = ["GROQ_API_KEY"]');
    await user.run("-y", "-c");
    expect(user.results()).toEqual([expect.stringMatching(/^0 22\n/), expect.stringMatching(/^20 22\n/)]);
  });

  test("values are masked for the model and in the log, and a mask cannot be written back", async () => {
    const masked = "token = [masked:DEPLOY_TOKEN]";
    const steps = [
      bash("echo $DEPLOY_TOKEN; seq 20000"),
      view("f"),
      call("write", { file_path: "f", content: masked }),
      bash(`echo '${masked}' > f`),
    ];
    using user = setUp([...steps, call("edit", { file_path: "f", old_string: "token =", new_string: "key =" }), DONE], {
      env,
    });
    writeTree(user.cwd, { f: `token = ${env.DEPLOY_TOKEN}` });
    await user.run("-y");

    expect(user.results().slice(1, 4)).toEqual([
      `1|${masked}`,
      expect.stringContaining("stands for a secret"),
      expect.stringContaining("stands for a secret"),
    ]);
    expect(user.read("f")).toBe(`key = ${env.DEPLOY_TOKEN}`);
    expect(JSON.stringify(user.server.requests)).not.toContain(env.DEPLOY_TOKEN);
    // Undo's snapshots alone are exact.
    const kept = `SELECT data FROM events UNION ALL
                  SELECT CAST(bytes AS TEXT) FROM blobs JOIN session_blobs USING (hash) WHERE snapshot_at IS NULL`;
    const spills = [...new Bun.Glob("spill/**").scanSync({ cwd: user.data, absolute: true })];
    const texts = [
      ...new Database(join(user.data, "bmo.db")).query(kept).values(),
      ...spills.map((file) => readFileSync(file)),
    ];
    expect(spills).toHaveLength(1);
    expect(texts.join()).not.toContain(env.DEPLOY_TOKEN);
  });
});

test("exploring through a pipe into xargs needs no prompt", async () => {
  using user = setUp([bash("find . -name '*.ts' | xargs wc -l"), DONE], { files: { "a.ts": "1\n", ".env": "" } });
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(user.results()).toEqual(["1 ./a.ts\n[Exit code 0.]"]);
});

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
