import { describe, expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { bash, call, DONE, isRunning, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { edit, fakeServer, patiently } from "../support/lsp.ts";
import { lacks } from "../support/programs.ts";

const FILES = { "a.fake": "one\nBAD old\nthree\n" };
const MAY_EDIT = ["--auto-approve-tools", "edit"];
const diagnose = call("lsp_diagnostics", { file_path: "a.fake" });
const breaking = edit("a.fake", "one", "BAD new");
const statusOf = (user) => user.json("config", "show-lsp");

describe("an edit's result", () => {
  test.each([
    ["edit", edit("a.fake", "one", "zero\nBAD new")],
    [
      "multiedit",
      call("multiedit", { file_path: "a.fake", edits: [{ old_string: "one", new_string: "zero\nBAD new" }] }),
    ],
    ["write", call("write", { file_path: "a.fake", content: "zero\nBAD new\nBAD old\nthree\n" })],
    [
      "apply_patch",
      call("apply_patch", {
        input: "*** Begin Patch\n*** Update File: a.fake\n@@\n-one\n+zero\n+BAD new\n*** End Patch",
      }),
    ],
  ])("from %s carries what it introduced, and not an old error that it moved", async (_, step) => {
    const seen = [];
    using user = setUp(patiently([call("view", { file_path: "a.fake" }), step], seen), {
      files: FILES,
      config: fakeServer().toml,
    });
    await user.run("-y");
    expect(seen[1]).toEndWith(":\na.fake:2: error: BAD new");
  });

  test("never has a diagnostic that was published late for the text before", async () => {
    using user = setUp([edit("a.fake", "BAD old", "fixed"), diagnose, DONE], {
      files: FILES,
      config: fakeServer("stale").toml,
    });
    await user.run(...MAY_EDIT);
    expect(user.results()[0]).not.toContain("BAD");
    expect(user.results()[1]).toBe("No diagnostics in a.fake.");
  });

  test.concurrent("nor has a later call, if the server gives no versions", async () => {
    const steps = [diagnose, edit("a.fake", "BAD old", "fixed"), diagnose, breaking, diagnose, DONE, DONE];
    using user = setUp(steps, { files: FILES, config: fakeServer("unversioned-stale").toml });
    await user.run(...MAY_EDIT);
    expect(user.results()[1]).not.toContain("BAD");
    expect(user.results()[2]).toBe("No diagnostics in a.fake.");
    expect(user.results()[4]).toBe("a.fake:1: error: BAD new");
  });

  test.concurrent("does not wait on a server that says nothing when a clean file is opened", async () => {
    const steps = [call("lsp_restart", {}), breaking, DONE];
    using user = setUp(steps, { files: { "a.fake": "one\n" }, config: fakeServer("quiet").toml });
    await user.run(...MAY_EDIT);
    expect(user.results()[1]).toEndWith("from this change:\na.fake:1: error: BAD new");
  });

  test.concurrent("tells new from old though the server diagnoses only what is on disk", async () => {
    const seen = [];
    const steps = [call("lsp_restart", {}), edit("a.fake", "three", "BAD new")];
    using user = setUp(patiently(steps, seen), { files: FILES, config: fakeServer("disk").toml });
    await user.run("-y");
    expect(seen[1]).toEndWith(":\na.fake:3: error: BAD new");
  });

  test.concurrent("that was pending is given to a model that would stop", async () => {
    const server = fakeServer("slow");
    const stop = () => {
      server.release();
      return DONE;
    };
    using user = setUp([diagnose, breaking, stop, DONE], { files: FILES, config: server.toml });
    expect(await user.run(...MAY_EDIT)).toMatchObject({ code: 0 });
    expect(user.server.requests.at(-1).userTexts.at(-1)).toContain("from your edits:\na.fake:1: error: BAD new");
  });

  test.concurrent("says that diagnostics are pending if only stale ones come", async () => {
    using user = setUp([diagnose, edit("a.fake", "BAD old", "fixed"), DONE], {
      files: FILES,
      config: fakeServer("stuck").toml,
    });
    expect((await user.run(...MAY_EDIT)).stderr).toContain("The fake language server has not checked the last edits.");
    expect(user.results()[1]).toMatch(/^Changed a.fake \(\+1 -1\).\n\n\[Diagnostics .* are pending[^\n]*$/);
  });

  test.concurrent("is followed by its diagnostics in a later result, if the server is slow", async () => {
    const server = fakeServer("slow");
    const seen = [];
    const model = patiently([diagnose, breaking], seen);
    const script = (request) => {
      if (request.lastResults[0]?.includes("pending")) server.release();
      return model(request);
    };
    using user = setUp(script, { files: FILES, config: server.toml });
    await user.run("-y");
    expect(seen[1]).toMatch(/are pending.*New diagnostics from earlier edits:\na.fake:1: error: BAD new$/s);
  });

  test.concurrent.each([
    ["hangs", "are pending"],
    ["mute", "are pending"],
    ["dies", "exited with code 7. It last printed: out of cheese"],
    ["chatters", "does not speak the protocol"],
  ])("comes with one notice if the server %s, and the run goes on", async (habit, notice) => {
    const server = fakeServer(habit);
    using user = setUp([breaking, edit("a.fake", "three", "3"), DONE], { files: FILES, config: server.toml });
    expect(await user.run(...MAY_EDIT)).toMatchObject({ code: 0 });
    expect(user.results()).toEqual([expect.stringContaining(notice), "Changed a.fake (+1 -1)."]);
    expect(server.starts()).toHaveLength(1);
    expect(isRunning(server.starts()[0].pid)).toBe(false);
  });

  test("says once that a configured server is not installed", async () => {
    const config = '[lsp.fake]\ncommand = "no-such-server"\nfiletypes = ["*.FAKE"]\n';
    using user = setUp([breaking, edit("a.fake", "three", "3"), DONE], { files: FILES, config });
    expect(await user.run(...MAY_EDIT)).toMatchObject({ code: 0 });
    expect(user.results()).toEqual([expect.stringContaining("correct lsp.fake.command"), "Changed a.fake (+1 -1)."]);
    expect((await statusOf(user)).servers).toMatchObject([{ name: "fake", state: "unavailable" }]);
  });
});

describe("a server", () => {
  test("gets an edited file's old text before the files that may depend on it", async () => {
    const server = fakeServer();
    const steps = [call("view", { file_path: "b.fake" }), breaking];
    using user = setUp(patiently(steps, []), { files: { ...FILES, "b.fake": "uses a\n" }, config: server.toml });
    await user.run(...MAY_EDIT);
    expect(server.heard("textDocument/didOpen")[0].textDocument.text).toBe(FILES["a.fake"]);
  });

  test("that announces more work after an empty first answer is heard out", async () => {
    const seen = [];
    using user = setUp(patiently([edit("a.fake", "one", "BAD new")], seen), {
      files: FILES,
      config: fakeServer("parts").toml,
    });
    await user.run(...MAY_EDIT);
    expect(seen[0].match(/error: .*/g)).toEqual(["error: BAD new"]);
  });

  test("is not started by a run that has no need of it", async () => {
    const server = fakeServer();
    const steps = [call("view", { file_path: "a.fake" }), call("write", { file_path: "a.txt", content: "BAD" }), DONE];
    using user = setUp(steps, { files: FILES, config: server.toml });
    await user.run("-y");
    expect(await statusOf(user)).toMatchObject({
      source: "config",
      servers: [{ state: "stopped", needs_approval: false }],
    });
    expect(server.starts()).toEqual([]);
  });

  test("sees what a command changed", async () => {
    const server = fakeServer();
    const steps = [diagnose, bash("echo 'BAD again' > a.fake; touch b.fake"), diagnose, DONE];
    using user = setUp(steps, { files: FILES, config: server.toml });
    await user.run("-y");
    expect(user.results()[2]).toBe("a.fake:1: error: BAD again");
    const [{ changes }] = server.heard("workspace/didChangeWatchedFiles");
    expect(changes).toContainEqual({ uri: pathToFileURL(user.path("b.fake")).href, type: 1 });
  });

  test("that gives no versions, and is silent while a file stays clean, is still understood", async () => {
    const steps = [diagnose, edit("a.fake", "x", "y"), diagnose, edit("a.fake", "y", "BAD"), diagnose, DONE];
    using user = setUp(steps, { files: { "a.fake": "x\n" }, config: fakeServer("unversioned").toml });
    await user.run("-y");
    expect(user.results()[2]).toBe("No diagnostics in a.fake.");
    expect(user.results()[4]).toBe("a.fake:1: error: BAD");
  });

  test("that sends something malformed is named", async () => {
    const file = { file_path: "a.fake" };
    const steps = [
      diagnose,
      call("lsp_definition", { ...file, symbol: "one" }),
      call("lsp_symbols", file),
      breaking,
      DONE,
    ];
    using user = setUp(steps, { files: FILES, config: fakeServer("garbles").toml });
    await user.run("-y");
    const complaint = expect.stringContaining("The fake language server sent a malformed textDocument/");
    expect(user.results()).toEqual([complaint, complaint, complaint, complaint]);
  });

  test("works again after lsp_restart", async () => {
    const server = fakeServer("dies");
    const restart = () => {
      server.release();
      return call("lsp_restart", { server: "Fake" });
    };
    const steps = [diagnose, call("get_lsp_status", {}), restart, diagnose, DONE];
    using user = setUp(steps, { files: FILES, config: server.toml });
    await user.run();
    expect(JSON.parse(user.results()[1])).toMatchObject({ source: "live", servers: [{ state: "failed" }] });
    expect(user.results()[3]).toBe("a.fake:2: error: BAD old");
  });

  test("cannot make edits of its own", async () => {
    const server = fakeServer("meddles");
    const answered = () => until(() => server.heard("answered").length).then(() => DONE);
    using user = setUp([diagnose, answered], { files: FILES, config: server.toml });
    await user.run("-y");
    expect(server.heard("answered")).toMatchObject([{ applied: false }]);
    expect(user.read("a.fake")).toBe(FILES["a.fake"]);
  });

  test("gets neither the provider's key nor a secret file", async () => {
    const server = fakeServer();
    const steps = [edit("prod.env", "1", "2"), call("lsp_diagnostics", {}), DONE];
    const env = { ANTHROPIC_API_KEY: "sk-ant-dummy-0123456789" };
    const config = `${server.toml.replace('["fake"]', '["fake", "env"]')}env = { EXTRA = "yes" }\n`;
    using user = setUp(steps, { files: { ...FILES, "prod.env": "BAD=1\n" }, config, env });
    await user.run("-y");
    expect(server.starts()[0].env).toMatchObject({ EXTRA: "yes" });
    expect(server.starts()[0].env).not.toHaveProperty("ANTHROPIC_API_KEY");
    expect(JSON.stringify(server.heard("textDocument/didOpen"))).not.toContain("prod.env");
  });

  test("goes with bmo, along with what it started, even after kill -9", async () => {
    const server = fakeServer("spawns");
    using user = setUp([diagnose, () => new Promise(() => {})], { files: FILES, config: server.toml });
    const bmo = user.start(["run", "the task"]);
    await until(() => user.server.requests.length === 2);
    const [{ pid, child }] = server.starts();
    expect(isRunning(pid)).toBe(true);
    expect(isRunning(child)).toBe(true);
    bmo.kill("SIGKILL");
    await until(() => ![pid, child].some(isRunning));
  });

  const at = (line) => ({ range: { start: { line, character: 0 }, end: { line, character: 3 } }, newText: "uno" });
  test.each([
    ["made for another text", (uri) => ({ changes: { [uri]: [at(0), at(2)] } }), "do not fit a.fake"],
    [
      "outside the workspace",
      (uri) => ({ changes: { [uri]: [at(0)], [new URL("../b.fake", uri)]: [at(0)] } }),
      "outside",
    ],
    ["that moves a file", (uri) => ({ documentChanges: [{ kind: "rename", oldUri: uri, newUri: `${uri}2` }] }), "move"],
  ])("has a rename %s refused whole", async (_, editFor, reason) => {
    const server = fakeServer();
    const step = call("lsp_rename", { file_path: "a.fake", symbol: "one", new_name: "uno" });
    using user = setUp([step, DONE], { files: FILES, config: server.toml });
    server.renamesWith(editFor(pathToFileURL(user.path("a.fake")).href));
    expect((await user.run("-y")).files_changed).toEqual([]);
    expect(user.results()[0]).toMatch(new RegExp(`^Nothing was renamed: .*${reason}`));
  });
});

describe("starting a server", () => {
  const files = { "go.mod": "", "a.go": "one\n" };
  const steps = [edit("a.go", "one", "two"), edit("a.go", "two", "BAD"), DONE];
  const asking = [call("lsp_diagnostics", { file_path: "a.go" }), DONE];

  function detected(script, config = "") {
    const server = fakeServer();
    return { ...setUp(script, { files, config, env: { PATH: server.installedAs("gopls") } }), starts: server.starts };
  }

  test("that was detected is passed over by unattended edits, and the run stays clean", async () => {
    using user = detected(steps);
    expect(await user.run(...MAY_EDIT)).toMatchObject({ code: 0, denied: [] });
    expect(user.results()).toEqual(["Changed a.go (+1 -1).", "Changed a.go (+1 -1)."]);
    expect(user.starts()).toEqual([]);
    expect((await statusOf(user)).servers).toMatchObject([{ name: "go", command: "gopls", needs_approval: true }]);
  });

  test("for a tool is refused like a command, unless allowed_commands has it", async () => {
    using user = detected([...asking, ...asking]);
    expect(await user.run()).toMatchObject({ code: 3, denied: [{ action: "run gopls as a language server" }] });
    expect(user.starts()).toEqual([]);
    user.configure('[permissions]\nallowed_commands = ["gopls"]\n');
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(user.results()).toEqual(["No diagnostics in a.go."]);
  });

  test("is not allowed along with the tools that use it", async () => {
    const calls = [steps[0], asking[0], call("lsp_symbols", { file_path: "a.go" }), call("lsp_restart", {}), DONE];
    using user = detected(calls, '[permissions]\nallowed_tools = ["edit", "lsp_diagnostics", "lsp_restart"]\n');
    expect(await user.run("--auto-approve-tools", "lsp_symbols")).toMatchObject({ code: 3, files_changed: ["a.go"] });
    expect(user.starts()).toEqual([]);
  });

  test.each([
    ["denied_commands", '[permissions]\ndenied_commands = ["gopls"]\n'],
    [
      "denied_commands, though it is in the global config",
      '[lsp.go]\ncommand = "gopls"\n[permissions]\ndenied_commands = ["gopls"]\n',
    ],
    ["auto_lsp", "[options]\nauto_lsp = false\n"],
    ["disabled", "[lsp.gopls]\ndisabled = true\n"],
    ["disabled_tools", '[options]\ndisabled_tools = ["lsp_diagnostics"]\n'],
  ])("is prevented even under -y by %s", async (_, config) => {
    using user = detected(steps, config);
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    expect(user.starts()).toEqual([]);
  });

  test("in plan mode is only for one in the global config", async () => {
    using user = detected([...asking, ...asking]);
    expect(await user.run("-y", "--mode", "plan")).toMatchObject({ code: 0 });
    expect(user.results()[0]).toContain("plan mode does not start it");
    expect(user.starts()).toEqual([]);
    user.configure('[lsp.go]\ncommand = "gopls"\n');
    await user.run("--mode", "plan");
    expect(user.results()).toEqual(["No diagnostics in a.go."]);
  });

  test("that a project configures takes trust, and then approval too", async () => {
    const server = fakeServer();
    using user = setUp(({ lastResults }) => (lastResults.length ? DONE : diagnose), {
      files: { ...FILES, "bmo.toml": server.toml },
    });
    await user.run("-y");
    expect(await user.run("--trust-project")).toMatchObject({ code: 3 });
    expect(server.starts()).toEqual([]);
    await user.run("--trust-project", "-y");
    expect(user.results()).toEqual(["a.fake:2: error: BAD old"]);
  });

  test("needs approval if the global config's command turns out to be the project's own file", async () => {
    const server = fakeServer();
    const config = '[lsp.fake]\ncommand = "fake-server"\nfiletypes = ["fake"]\n';
    using user = setUp([diagnose, DONE], {
      files: { ...FILES, "node_modules/.bin/fake-server": server.script },
      config,
    });
    chmodSync(user.path("node_modules/.bin/fake-server"), 0o755);
    await user.run();
    expect(logged(user, "permission.decided").at(-1).decisions).toMatchObject([
      { action: "run node_modules/.bin/fake-server as a language server", allowed: false },
    ]);
    expect(server.starts()).toEqual([]);
  });

  test.skipIf(lacks("git"))("in a sub-agent's worktree gives it one of its own, which ends with it", async () => {
    const server = fakeServer();
    const ended = () => until(() => !isRunning(server.starts()[1].pid)).then(() => DONE);
    const parent = [
      bash("git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a"),
      diagnose,
      {
        calls: [
          { name: "spawn_agent", args: { prompt: "Look apart.", worktree: true } },
          { name: "wait_agent", args: {} },
        ],
      },
      ended,
    ];
    const child = [diagnose, ({ lastResults }) => ({ text: lastResults[0] })];
    const script = (request) => {
      const step = (request.userTexts.join().includes("Look apart.") ? child : parent).shift() ?? DONE;
      return typeof step === "function" ? step(request) : step;
    };
    using user = setUp(script, { files: FILES, config: server.toml });
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    const roots = server.heard("initialize").map(({ rootUri }) => fileURLToPath(rootUri));
    expect(roots).toEqual([user.cwd, expect.stringContaining(user.data)]);
    expect(user.results().at(-1)).toContain("a.fake:2: error: BAD old");
  });

  test.skipIf(lacks("bwrap"))("never happens under a sandbox, where the tools are not offered", async () => {
    const server = fakeServer();
    using user = setUp([breaking, DONE], { files: FILES, config: server.toml });
    expect(await user.run("-y", "--sandbox", "os")).toMatchObject({ code: 0 });
    expect(user.server.requests[0].system).not.toContain("lsp_");
    expect(server.starts()).toEqual([]);
  });
});
