import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { OS, sandboxToml, setUpIn } from "../support/sandbox.ts";
import { scratch, writeTree } from "../support/scratch.ts";

/** Policy cannot see into a program, so whatever stops this script is the sandbox. */
function unseen(user, script, name = "unseen.sh") {
  user.write({ [name]: `#!/bin/sh\n${script}\n` });
  chmodSync(user.path(name), 0o755);
  return bash(`./${name}`);
}

/** The script that this makes prints each of the commands that succeeds. */
const succeeding = (commands) => commands.map((each) => `(${each}) >/dev/null 2>&1 && echo '${each}'`).join("\n");
const only = (...commands) => `${commands.map((each) => `${each}\n`).join("")}[Exit code 0.]`;
const trying = (user, commands) => unseen(user, `${succeeding(commands)}\ntrue`);

const git = (user, ...args) => Bun.spawnSync(["git", ...args], { cwd: user.cwd, env: user.env }).stdout.toString();

function commitAll(user) {
  writeTree(user.home, { ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n" });
  for (const step of ["init -q", "add -A", "commit -qm First"]) git(user, ...step.split(" "));
}

describe.skipIf(process.platform !== "linux" || lacks("bwrap", "git"))("the os sandbox", () => {
  test("lets programs write only in the workspace, temp and writable_paths", async () => {
    const temp = scratch();
    const inside = ["touch here", "touch $TMPDIR/there", "touch ~/shared/there"];
    const outside = ["touch ~/outside", "touch link/outside", "rm ~/kept", "touch ~/.cache/bmo/planted"];
    using user = setUpIn(OS, [() => trying(user, [...inside, ...outside, "test -w /var/tmp", "test -w /etc"]), DONE], {
      sandbox: { writable_paths: ["~/shared", "~/.cache"] },
      env: { TMPDIR: temp },
    });
    writeTree(user.home, { "shared/.keep": "", kept: "" });
    symlinkSync(user.home, user.path("link"));
    expect(await user.run()).toMatchObject({ code: 0, denied: [] });
    expect(user.results()).toEqual([`${only(...inside)}\n[Created here.]`]);
    expect(readdirSync(temp)).toContain("there");
  });

  test("asks for no command that stays inside, and for one that names a place outside", async () => {
    const temp = scratch();
    const inside = [
      `echo a > ${temp}/log; cat ${temp}/log`,
      "d=$(mktemp -d); echo b > $d/f; cat $d/f; rm -r $d",
      "mkdir ~/shared/new && echo c > ~/shared/new/f && cp ~/shared/new/f here && cat here",
    ];
    const outside = ["echo x > ~/outside", "cat ~/shared/.env", `echo x > ${temp}/bmo.toml`];
    using user = setUpIn(OS, [...[...inside, ...outside].map((each) => bash(each)), DONE], {
      sandbox: { writable_paths: ["~/shared"] },
      env: { TMPDIR: temp },
    });
    writeTree(user.home, { "shared/.env": "x" });
    await user.run();
    const asked = outside.map(() => expect.stringContaining("needs approval"));
    expect(user.results()).toEqual([
      only("a"),
      only("b"),
      `${only("c")}\n[Created ${user.home}/shared/new/f, here.]`,
      ...asked,
    ]);
  });

  test("lets git work where files with a secret's name are tracked", async () => {
    const script = `git status -s; git diff --stat | wc -l; git stash -q; git stash pop -q; git add -A
      git commit -qam Second; git reset -q --hard HEAD~1; git status -s; cat a`;
    using user = setUpIn(OS, [bash(script), () => trying(user, ["cat .env"]), DONE], {
      files: { a: "1\n", ".env.test": "x", "certs/test.pem": "x", ".env": "x", ".gitignore": ".env" },
    });
    commitAll(user);
    user.write({ a: "2\n" });
    await user.run();
    expect(user.results()).toEqual([`${only(" M a", "2", "1")}\n[Changed a.]`, only()]);
  });

  test("still runs commands when a tracked secret cannot be opened", async () => {
    using user = setUpIn(OS, [() => trying(user, ["true", "cat .env.test"]), DONE], { files: { ".env.test": "x" } });
    commitAll(user);
    chmodSync(user.path(".env.test"), 0);
    await user.run();
    expect(user.results()).toEqual([only("true")]);
  });

  test("hides a tracked file that is denied or has changed, tells the model, and commits no deletion", async () => {
    const reads = () => trying(user, ["cat .env.test", "cat vault/a"]);
    using user = setUpIn(OS, [bash("git add -A -- ':!.env.test'; git commit -qm Second"), reads, DONE], {
      files: { a: "1", ".env.test": "x", "vault/a": "x" },
      config: '[permissions]\ndenied_paths = ["vault"]',
    });
    commitAll(user);
    user.write({ a: "2", ".env.test": "a real key" });
    await user.run();
    expect(user.results()).toEqual([expect.stringContaining("The sandbox hides vault, .env.test"), only()]);
    expect(git(user, "show", "--name-status", "--format=%s")).toBe("Second\n\nM\ta\n");
  });

  test("guards the files that git's settings include, and the hooks that they name", async () => {
    const changes = ["echo >> team.cfg", "echo >> .husky/_/h", "echo >> .husky/pre-commit"];
    const write = (file_path) => call("write", { file_path, content: "x" });
    using user = setUpIn(OS, [write(".husky/pre-push"), () => trying(user, changes), DONE], {
      files: { "team.cfg": "", ".husky/pre-commit": "", ".husky/_/h": "", ".husky/_/.gitignore": "*" },
    });
    commitAll(user);
    git(user, "config", "include.path", "../team.cfg");
    git(user, "config", "core.hooksPath", ".husky/_");
    await user.run("-y");
    expect(user.results()).toEqual([
      expect.stringContaining("needs approval: protected file"),
      `${only(changes[2])}\n[Changed .husky/pre-commit.]`,
    ]);
  });

  test("holds file tools to the same limits, even under -y", async () => {
    const write = (file_path) => call("write", { file_path, content: "x" });
    using user = setUpIn(OS, [write("~/outside"), write("link/outside"), write("~/shared/in"), DONE], {
      sandbox: { writable_paths: ["~/shared"] },
    });
    writeTree(user.home, { "shared/.keep": "" });
    symlinkSync(user.home, user.path("link"));
    await user.run("-y");
    const refusal = expect.stringContaining("options.sandbox.writable_paths");
    expect(user.results()).toEqual([refusal, refusal, expect.stringContaining("Created")]);
    expect(existsSync(join(user.home, "outside"))).toBe(false);
  });

  test("lets no patch move a file out, or delete a link that lies outside", async () => {
    const patch = (body) => call("apply_patch", { input: `*** Begin Patch\n${body}\n*** End Patch` });
    const steps = [patch("*** Update File: a.txt\n*** Move to: ~/a.txt"), patch("*** Delete File: ~/link"), DONE];
    using user = setUpIn(OS, [call("view", { file_path: "a.txt" }), ...steps], { files: { "a.txt": "a" } });
    symlinkSync(user.path("a.txt"), join(user.home, "link"));
    await user.run("-y");
    const refusal = expect.stringContaining("options.sandbox.writable_paths");
    expect(user.results().slice(1)).toEqual([refusal, refusal]);
    expect(readFileSync(join(user.home, "link"), "utf8")).toBe("a");
  });

  test("makes secrets unreadable, and no more than those", async () => {
    const open = { ".env.example": "x", "venv/.env/lib.py": "x", ".npmrc": "save-exact=true", "app/main.c": "x" };
    const closed = { ".env": "x", "app/it is/TLS.key": "x", "vault/a": "x", "app/notes.private": "x", values: "x" };
    const atHome = [".ssh/id_ed25519", ".netrc", ".docker/config.json", "code/other/.env", "a/b/c/d/diary.txt"];
    const reads = (names) => names.map((name) => `cat "${name}"`);
    const commands = [
      ...reads([...Object.keys(open), "$HOME/notes.txt"]),
      ...reads([...Object.keys(closed), "app/.npmrc", "app/bmo.toml", ...atHome.map((name) => `$HOME/${name}`)]),
      ...reads(["$HOME/.config/bmo/bmo.toml", "$HOME/.local/share/bmo/bmo.db"]),
      ...["ln .env copy", "mv .env moved", "mv app moved", "umount .env", "grep -a dummy /proc/*/environ"],
    ];
    using user = setUpIn(OS, [() => trying(user, commands), DONE], {
      files: { ...open, ...closed, "app/.npmrc": "_authToken=x" },
      config: '[permissions]\ndenied_paths = ["vault/**", "*.private", "~/a/b/**/*.txt"]',
      env: { ANTHROPIC_API_KEY: "dummy-key-for-the-test" },
    });
    writeTree(user.home, Object.fromEntries([...atHome, "notes.txt"].map((name) => [name, "x"])));
    symlinkSync("values", user.path(".env.local"));
    symlinkSync(join(user.home, ".ssh/id_ed25519"), user.path("app/bmo.toml"));
    await user.run();
    expect(user.results()).toEqual([only(...reads([...Object.keys(open), "$HOME/notes.txt"]))]);
  });

  test("works in a workspace inside bmo's hidden data folder, and leaves skills readable but for their keys", async () => {
    const script = "touch made; cat ~/.config/bmo/skills/a/run.sh; cat ../../bmo.db ~/.config/bmo/skills/a/.env";
    using user = setUpIn(OS, [bash(`sh -c "$(cat script)"`), DONE]);
    writeTree(user.home, { ".config/bmo/skills/a/run.sh": "a skill\n", ".config/bmo/skills/a/.env": "its key\n" });
    writeTree(user.data, { "trees/one/script": script });
    await user.run("-y", "--cwd", join(user.data, "trees/one"));
    expect(user.results()[0]).toMatch(/^a skill\ncat: .*No such file/);
    expect(user.results()[0]).not.toContain("its key");
    expect(existsSync(join(user.data, "trees/one/made"))).toBe(true);
  });

  test("covers a secret that the user adds or saves between commands", async () => {
    const later = () => {
      user.write({ draft: "x", "new/.env": "x" });
      renameSync(user.path("draft"), user.path(".env"));
      return trying(user, ["cat .env", "cat new/.env"]);
    };
    using user = setUpIn(OS, [bash("true"), later, DONE], { files: { ".env": "x" } });
    await user.run();
    expect(user.results()[1]).toBe(only());
  });

  test("keeps a secret covered when a command has closed its folder", async () => {
    const reopen = () => trying(user, ["chmod 755 app; cat app/.env"]);
    using user = setUpIn(OS, [() => unseen(user, "chmod 000 app"), reopen, DONE], { files: { "app/.env": "x" } });
    await user.run();
    chmodSync(user.path("app"), 0o755);
    expect(user.results()).toEqual([only(), only()]);
  });

  test("keeps protected files as they are, shows no phantom file, and lets git work", async () => {
    const changes = [".git/config", ".git/hooks/pre-commit", "bmo.toml", "sub/.bmo.json"].map(
      (file) => `echo >> ${file}`,
    );
    const swaps = ["mv .git old", "mv .git/hooks .git/old", "mv sub old", "rm bmo.toml", "mv a.txt .git/config"];
    const commit =
      "git add -A && git mv a.txt sub/a.txt && git -c user.name=T -c user.email=t@example.com commit -qm x";
    using user = setUpIn(OS, [() => trying(user, [...changes, ...swaps, commit]), bash("ls -A"), DONE], {
      files: { "bmo.toml": "", "sub/.bmo.json": "{}", "a.txt": "a", ".env": "x", ".gitignore": ".env" },
    });
    git(user, "init", "-q");
    await user.run();
    expect(user.results()).toEqual([
      `${only(commit)}\n[Deleted a.txt. Created sub/a.txt. capsule_rollback with paths brings a file back.]`,
      only(".env", ".git", ".gitignore", "bmo.toml", "sub", "unseen.sh"),
    ]);
    expect(git(user, "status", "--porcelain")).toBe("");
  });

  test("moves aside a protected file that a command creates, and puts back a link that it replaces", async () => {
    const script = "echo x > .bmo.toml; echo .. > .git/commondir; rm bmo.toml; echo x > bmo.toml; echo x > real.toml";
    using user = setUpIn(OS, [() => unseen(user, script), DONE], { files: { "real.toml": "" } });
    git(user, "init", "-q");
    symlinkSync("real.toml", user.path("bmo.toml"));
    await user.run();
    expect(user.results()[0].match(/is protected, so what appeared there was moved/g)).toHaveLength(3);
    expect([".bmo.toml", ".git/commondir"].filter((name) => existsSync(user.path(name)))).toEqual([]);
    expect(readlinkSync(user.path("bmo.toml"))).toBe("real.toml");
    expect(readFileSync(user.path("real.toml"), "utf8")).toBe("");
  });

  test.each([false, true])(
    "with network = %p, that is whether this machine's servers can be reached",
    async (network) => {
      const unix = join(scratch(), "socket");
      using byPort = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("pong") });
      using _bySocket = Bun.serve({ unix, fetch: () => new Response("pong") });
      const files = {
        "port.js": `await fetch("${byPort.url}")`,
        "socket.js": `await fetch("http://localhost/", { unix: "${unix}" })`,
      };
      const commands = Object.keys(files).map((file) => `$BUN ${file}`);
      using user = setUpIn(OS, [() => trying(user, ["$BUN --version", ...commands]), DONE], {
        files,
        sandbox: { network },
        env: { BUN: process.execPath },
      });
      await user.run();
      expect(user.results()).toEqual([only("$BUN --version", ...(network ? commands : []))]);
    },
  );

  test("lets a command reach a server that an earlier one started, without network", async () => {
    const files = {
      "serve.js": `const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("pong") });
        await Bun.write("url", server.url.href);`,
      "ask.js": 'console.log(await (await fetch(await Bun.file("url").text())).text());',
    };
    const steps = [bash('"$BUN" serve.js & until [ -s url ]; do sleep 0.01; done'), bash('"$BUN" ask.js'), DONE];
    using user = setUpIn(OS, steps, { files, env: { BUN: process.execPath } });
    await user.run();
    expect(user.results()[1]).toBe(only("pong"));
  });

  test("still prompts when only an untrusted project turned it on", async () => {
    using user = setUp([bash("touch a"), DONE, bash("touch a"), DONE], {
      files: { "bmo.toml": sandboxToml({ backend: "os" }) },
    });
    expect((await user.run()).code).toBe(3);
    expect((await user.run("--sandbox", "os")).code).toBe(0);
  });

  test("is never started with a bwrap from the workspace", async () => {
    using user = setUpIn(OS, [bash("true"), DONE]);
    unseen(user, `touch ${user.path("ran")}`, "bin/bwrap");
    user.env.PATH = `${user.path("bin")}:${user.env.PATH}`;
    expect((await user.run()).code).toBe(0);
    expect(existsSync(user.path("ran"))).toBe(false);
  });
});
