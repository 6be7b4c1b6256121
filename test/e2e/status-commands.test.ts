import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../../src/app.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { connectMcp } from "../support/mcp-client.ts";
import { startCollector } from "../support/otlp.ts";
import { serve } from "../support/serve.ts";
import { enterLines } from "../support/terminal.ts";

/** Each row holds the public names of one status: its command, slash command, path and tool. */
const STATUSES = [
  ["config show-provider-status", "provider-status", "/v1/provider-status", "get_provider_status"],
  ["config show-tpm-recovery", "recovery", "/v1/tpm-recovery/posture?session=SESSION", "get_tpm_recovery"],
  ["config show-zed", "zed", "/v1/zed-status", "get_zed_status"],
  ["config show-sandbox", "sandbox", "/v1/sandbox-status", "get_sandbox_status"],
  ["config show-mcp", "mcp", "/v1/mcp-status", "get_mcp_status"],
  ["config show-embedding", "embedding", "/v1/embedding-status", "get_embedding_status"],
  ["config show-lsp", "lsp", "/v1/lsp-status", "get_lsp_status"],
  ["config show-journal", "journal", "/v1/posture/journal", "get_journal_posture"],
  ["debugger", "debugger", "/v1/agent-runs/RUN/events", "get_agent_run_events"],
  ["session status", "status", "/v1/sessions/SESSION/observability", "get_session_observability"],
  ["session cues", "cue-ledger", "/v1/sessions/SESSION/run-cue-ledger", "get_run_cue_ledger"],
  ["session capsule", "handoff", "/v1/sessions/SESSION/capsule", "get_session_capsule"],
  ["audit", "audit", "/v1/sessions/SESSION/audit", "get_permission_audit"],
];

const declared = openProject({ folder: ".", env: {}, withoutConfig: true }).operations.filter((each) => each.isStatus);

/** This runs the task with these steps. The result's `ask` puts one question about that run to every surface. */
async function afterRun(steps, setting, flags) {
  const user = setUp((request) => {
    const step = steps.shift() ?? DONE;
    return typeof step === "function" ? step(request) : step;
  }, setting);
  const { stdout: live } = await user.bmo("run", "the task", "--format", "stream-json", ...flags);
  const { session_id, run_id } = JSON.parse(live.split("\n")[0]);
  const [http, mcp] = await Promise.all([serve(user), connectMcp(user)]);

  async function ask([command, slash, path, tool]) {
    const { onSession } = declared.find((each) => each.names.tool === tool);
    const args = onSession ? { session_id } : {};
    const words = [...command.split(" "), ...(onSession ? ["--session", session_id] : [])];
    // The run that asks as a tool stands still while the others ask, since it is part of the project's story.
    const [hasAsked, mayEnd] = [Promise.withResolvers(), Promise.withResolvers()];
    steps.push(call(tool, args), ({ lastResults }) => {
      hasAsked.resolve(lastResults[0]);
      return mayEnd.promise;
    });
    const asking = user.run();
    const asTool = await hasAsked.promise;
    const [cli, text, repl, overHttp, overMcp] = await Promise.all([
      user.bmo(...words, "--format", "json"),
      user.bmo(...words),
      enterLines(user, [`/${slash} --json`], ["--session", session_id]),
      http.fetch(path.replace("SESSION", session_id).replace("RUN", run_id)).then((response) => response.text()),
      mcp.call(`bmo_${tool}`, args),
    ]);
    mayEnd.resolve(DONE);
    await asking;
    const answers = {
      cli: cli.stdout,
      repl: /^\{.*/m.exec(repl.shown)?.[0],
      http: overHttp,
      mcp: overMcp.text,
      tool: asTool,
    };
    return { answers, text: text.stdout };
  }

  async function close() {
    await Promise.all([http[Symbol.asyncDispose](), mcp[Symbol.asyncDispose]()]);
    user.server.stop();
  }
  return { user, http, session_id, run_id, live, ask, [Symbol.asyncDispose]: close };
}

test("the table holds every status", () => {
  expect(STATUSES.map((names) => names[3]).sort()).toEqual(declared.map((each) => each.names.tool).sort());
});

describe("after a run with a retry, an edit and a refusal", () => {
  let asked: Awaited<ReturnType<typeof afterRun>>;
  beforeAll(async () => {
    const write = call("write", { file_path: "made", content: "x" });
    const steps = [{ status: 429, retryAfter: 0 }, write, bash("npm publish"), DONE];
    asked = await afterRun(steps, {}, ["--auto-approve-tools", "write"]);
  });
  afterAll(() => asked[Symbol.asyncDispose]());

  test.each(STATUSES)("%s gives the same JSON on the CLI, the REPL, HTTP, MCP and as a tool", async (...names) => {
    const { answers, text } = await asked.ask(names.slice(0, 4));
    const expected = JSON.parse(answers.cli);
    expect(expected.source).toBeOneOf(["config", "log", "live"]);
    for (const [surface, answer] of Object.entries(answers)) {
      expect({ [surface]: JSON.parse(answer) }).toEqual({ [surface]: expected });
    }
    expect(text).toMatch(/^[^{[]/);
  });
});

test("a planted key appears in no view, bundle, trace or log", async () => {
  const planted = "planted-0f3a9c1d7e5b2468";
  using collector = startCollector();
  const steps = [
    { status: 429, retryAfter: 0, message: `Slow down, ${planted}` },
    { thinking: planted, calls: [{ name: "view", args: { file_path: "notes" } }] },
    bash(`cat notes; echo $DEPLOY_TOKEN; cp notes ${planted}.txt; false`),
    call("todos", { todos: [{ content: `Rotate ${planted}` }] }),
    call("edit", { file_path: "notes", old_string: "old", new_string: "new" }),
    bash(`git push ${planted}`),
    { text: `The key is ${planted}.` },
  ];
  const config = `[permissions]\ndenied_commands = ["git push"]\n${collector.toml()}\ncapture_content = true
    [mcp.unused]\ndisabled = true\nurl = "http://127.0.0.1:1/?key=${planted}"\nheaders = { x-key = "${planted}" }`;
  const setting = { files: { notes: `${planted}\nold\n` }, env: { DEPLOY_TOKEN: planted }, config };
  await using asked = await afterRun(steps, setting, ["-y", `about ${planted}`]);
  const { user, http, session_id, run_id } = asked;

  const shown = {};
  for (const names of STATUSES) shown[names[0]] = JSON.stringify(await asked.ask(names));
  const page = join(user.home, "page.html");
  const bundle = join(user.home, "bundle.json");
  const commands = [
    "journal export",
    "journal export --format json",
    "config show",
    "session list",
    `session export --session ${session_id} --format json`,
    `debugger ${run_id} --request 5`,
    `debugger ${run_id} --html ${page}`,
    `incident --session ${session_id} --content ${bundle}`,
  ];
  for (const command of commands) {
    const { code, stdout, stderr } = await user.bmo(...command.split(" "));
    expect({ command, code, stderr }).toMatchObject({ code: 0 });
    shown[command] = stdout + stderr;
  }
  const stream = await http.follow(session_id);
  steps.push({ thinking: planted, text: `Again, ${planted}` }, { text: `And ${planted}` });
  await http.say(session_id, "again", { wait: true });
  await stream.see("run.ended", 2);
  stream.close();
  // A key arrives in pieces, so the test looks for it in the joined text.
  const said = (updates, type) => updates.flatMap((each) => (each.type === type ? each.data.text : [])).join("");
  const followers = { sse: stream.frames.map((frame) => frame.data), "stream-json": Bun.JSONL.parse(asked.live) };
  for (const [name, updates] of Object.entries(followers)) {
    for (const type of ["delta.text", "delta.reasoning"]) {
      shown[`${name} ${type}`] = said(updates, type);
      expect(said(updates, type)).toContain("[masked:DEPLOY_TOKEN]");
    }
  }
  shown.repl = (await enterLines(user, ["once more"])).shown;
  expect(shown.repl).toContain("And [masked:DEPLOY_TOKEN]");
  Object.assign(shown, { page: readFileSync(page, "utf8"), bundle: readFileSync(bundle, "utf8") });
  Object.assign(shown, { stream: JSON.stringify(stream.frames), traces: collector.text() });
  shown.requests = JSON.stringify(user.server.requests.map((request) => request.body));
  for (const name of ["page", "bundle", "stream", "traces", "audit"]) expect(shown[name]).toContain("git push");

  // Undo's snapshots alone are exact, so the database is searched by way of its events, above.
  const others = readdirSync(user.data, { recursive: true }).filter((name) => !/^(bmo\.db|snapshots)/.test(name));
  for (const file of others.map((name) => join(user.data, name))) {
    if (statSync(file).isFile()) shown[file] = readFileSync(file, "utf8");
  }
  const leaks = (secret) => Object.keys(shown).filter((name) => shown[name].includes(secret));
  expect([planted, user.server.key].flatMap(leaks)).toEqual([]);

  // Undo still knows the file whose very name holds the key.
  await user.bmo("undo", "--session", session_id);
  expect(readdirSync(user.cwd)).toEqual(["notes"]);
});
