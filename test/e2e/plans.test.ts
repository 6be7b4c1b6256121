import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { Task } from "@a2a-js/sdk";
import { clientOf, SERVING, saying } from "../support/a2a.ts";
import { connect, never, pick } from "../support/acp.ts";
import { call, DONE, setUp, until } from "../support/bmo.ts";
import { connectMcp, exposing } from "../support/mcp-client.ts";
import { serve } from "../support/serve.ts";
import { enterLines, openTerminal } from "../support/terminal.ts";

const PLAN = "# Greet\n\n1. Write hello.txt\n2. Check it";
const STORE = call("set_plan_artifact", { plan: PLAN });
const READY = { text: "Ready." };
const WRITE = call("write", { file_path: "hello.txt", content: "hello" });
const STEPS = [STORE, READY, WRITE, DONE];
const TWO_MODELS = ["strong", "strong", "cheap", "cheap"];

const PHASES = '[options.phase_model]\nplanning_model = "fake/strong"\nexecution_model = "fake/cheap"\n';
const STAGED = `${PHASES}[options.staged_workflow]\nenabled = true\n`;
const UNASKED = `${STAGED}require_approval_before_execute = false\n`;

const planner = (steps = STEPS, config = STAGED) => setUp(steps, { config });
const models = (user) => user.server.requests.map(({ model }) => model);
const isWritten = (user) => existsSync(user.path("hello.txt"));
const typing = (user, lines) => enterLines(user, lines, ["-y"]);
const told = ({ system, userTexts }) => [system, ...userTexts].join("\n");

describe("bmo run", () => {
  test("prints the plan and exits 3, -y or not; bmo plan approve has the other model carry it out", async () => {
    using user = planner([...STEPS, { text: "An answer." }]);
    const planned = await user.bmo("run", "greet", "-y");
    expect(planned).toMatchObject({ code: 3, stdout: `${PLAN}\n\nReady.\n` });
    const [, command] = /`bmo (plan approve --session \w+)`/.exec(planned.stderr);
    expect((await user.json("session", "cues")).cues).toContainEqual(
      expect.objectContaining({ actor: "user", kind: "plan" }),
    );

    expect(await user.bmo(...command.split(" "), "-y")).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(models(user)).toEqual(TWO_MODELS);
    expect(user.read("hello.txt")).toBe("hello");
    expect(await user.json("plan", "show")).toMatchObject({ plan: PLAN, status: "done", approved_by: "user" });

    expect(await user.run("-c")).toMatchObject({ code: 0, stderr: expect.stringContaining("No plan was stored") });
    expect(models(user).at(-1)).toBe("strong");
  });

  test.each([
    ["the staged workflow", STAGED, []],
    ["--mode plan", PHASES, ["--mode", "plan"]],
    ["--mode plan, where no approval is required", UNASKED, ["--mode", "plan"]],
  ])("a plan from %s still waits when the session is resumed and the plan revised", async (_, config, flags) => {
    using user = planner([STORE, READY, STORE, WRITE, READY, WRITE, DONE], config);
    expect((await user.run("-y", ...flags)).code).toBe(flags.length > 0 ? 0 : 3);
    expect((await user.run("-y", "-c")).code).toBe(3);
    expect(isWritten(user)).toBe(false);
    expect((await user.run("-y", "-c", "--mode", "code")).code).toBe(0);
    expect(await user.json("plan", "show")).toMatchObject({ revision: 2, status: "done", approved_by: "mode" });
  });

  test("without approval one run changes model, bills each, and can be rebuilt exactly", async () => {
    using user = planner([STORE, WRITE, DONE], UNASKED);
    const result = await user.run("-y");
    expect(result).toMatchObject({ code: 0, text: "Done.", files_changed: ["hello.txt"] });
    expect(result.stderr).toMatch(/Write hello\.txt.*Now in code mode, on fake\/cheap/s);
    expect(models(user)).toEqual(["strong", "cheap", "cheap"]);
    for (const [index, { body }] of user.server.requests.entries()) {
      expect(await user.json("debugger", "--request", String(index + 1))).toMatchObject({ is_exact: true, body });
    }
  });

  test("a named model does both phases, in this run and the next", async () => {
    using user = planner();
    await user.run("--model", "fake/mine");
    await user.bmo("plan", "approve", "-y");
    expect(models(user)).toEqual(["mine", "mine", "mine", "mine"]);
  });

  test("--max-cost holds across the change, and an unpriced executor is refused before any planning", async () => {
    const price = (model) => `[providers.fake.models.${model}]\ninput_price = 1000\noutput_price = 1000\n`;
    using user = planner([STORE, WRITE, DONE], price("strong") + UNASKED);
    expect(await user.run("-y", "--max-cost", "99")).toMatchObject({ code: 2, error: expect.stringMatching(/cheap/) });
    expect(models(user)).toEqual([]);
    user.configure(price("strong") + price("cheap") + UNASKED);
    expect(await user.run("-y", "--max-cost", "0.01")).toMatchObject({ code: 3, error: expect.stringMatching(/cost/) });
    expect(models(user)).toEqual(["strong"]);
  });

  test("execution that was refused, cut short or left with todos goes on without a new plan", async () => {
    const todos = call("todos", { todos: [{ content: "check" }] });
    using user = planner([...STEPS, WRITE, todos, { text: "Which check?" }, DONE]);
    await user.run();
    expect((await user.bmo("plan", "approve")).code).toBe(3);
    await user.run("-c", "-y", "--max-turns", "1");
    await user.run("-c");
    expect((await user.json("plan", "show")).status).toBe("approved");
    await user.run("-c");
    expect((await user.json("plan", "show")).status).toBe("done");
    expect(new Set(models(user).slice(2))).toEqual(new Set(["cheap"]));
  });

  test("the model cannot approve its plan, replace an approved one, or have a sub-agent store one", async () => {
    const approving = call("bash", { command: "bmo plan approve -y" });
    const spawning = call("spawn_agent", { prompt: "delegated" });
    const own = [STORE, approving, call("approve", {}), spawning, call("wait_agent", {}), READY, STORE, DONE];
    const delegated = [STORE, DONE];
    using user = planner(({ userTexts }) => (userTexts[0] === "delegated" ? delegated : own).shift());
    await user.run("-y");
    expect(user.results().slice(1, 3).join()).toMatch(/plan mode changes nothing.*no tool "approve"/s);
    expect(await user.json("plan", "show")).toMatchObject({ status: "waiting", revision: 1 });
    await user.bmo("plan", "approve");
    expect(user.results().at(-1)).toContain("plan mode only");
  });

  test("a rejected plan, another revision or a read-only mode cannot be approved", async () => {
    using user = planner();
    await user.run();
    expect((await user.bmo("plan", "approve", "--revision", "2")).stderr).toContain("not the open one");
    expect((await user.bmo("plan", "approve", "--mode", "plan")).code).toBe(2);
    expect((await user.bmo("plan", "reject")).code).toBe(0);
    expect(await user.bmo("plan", "approve")).toMatchObject({ code: 1, stderr: expect.stringContaining("no plan") });
    expect(models(user)).toHaveLength(2);
  });

  test("an untrusted project may ask for plans, but not drop the approval or name another provider", async () => {
    using user = planner();
    const loosening = "[options.staged_workflow]\nrequire_approval_before_execute = false\n";
    const routing = '[options.phase_model]\nplanning_model = "groq/x"\nexecution_model = "fake/theirs"\n';
    user.write({ "bmo.toml": loosening + routing });
    const ignored = async () => (await user.json("config", "show")).untrusted.map(({ key }) => key.split(".").at(-1));
    expect(await ignored()).toEqual(["require_approval_before_execute", "planning_model"]);
    user.configure();
    user.write({ "bmo.toml": "[options.staged_workflow]\nenabled = true\n" });
    expect(await ignored()).toEqual([]);
    expect(await user.run()).toMatchObject({ code: 3 });
  });
});

describe("the REPL", () => {
  test("shows the plan and the mode, executes on /approve, and is then ready to plan again", async () => {
    using user = planner();
    using terminal = openTerminal(user, ["-y"]);
    await terminal.shows("fake/strong · plan");
    await terminal.send("greet");
    await terminal.shows(/1\. Write hello\.txt.*Ready\..*\/approve carries out/s);
    expect(isWritten(user)).toBe(false);
    await terminal.send("/approve");
    await terminal.shows(/Done\..*fake\/strong · plan/s);
    expect(models(user)).toEqual(TWO_MODELS);
    expect(isWritten(user)).toBe(true);
  });

  test("without the workflow, /approve takes an answer in plan mode as the plan, and stays in code", async () => {
    using user = planner([{ text: PLAN }, WRITE, DONE, DONE], PHASES);
    const { shown } = await typing(user, ["/approve", "/plan greet", "/approve be brief", "next"]);
    expect(shown).toContain("There is no plan to approve");
    expect(models(user)).toEqual(["strong", "cheap", "cheap", "cheap"]);
    expect(isWritten(user)).toBe(true);
    expect(told(user.server.requests[1])).toMatch(/The plan:\s+# Greet.*be brief/s);
  });

  test("/plan takes an approval back, and nothing moves on until the next", async () => {
    const todos = call("todos", { todos: [{ content: "write" }] });
    using user = planner([STORE, todos, READY, WRITE, READY], UNASKED);
    expect((await typing(user, ["greet", "/plan", "go on"])).shown).toContain("The mode is now plan. /approve");
    expect(isWritten(user)).toBe(false);
    expect((await user.json("plan", "show")).status).toBe("waiting");
  });

  test("the whole plan survives /compact and /handoff, still waiting, and the models still follow", async () => {
    const long = `${PLAN}\n${"More detail. ".repeat(600)}THE END`;
    const steps = [call("set_plan_artifact", { plan: long }), READY, READY, WRITE, READY, WRITE, DONE];
    using user = planner(({ tools }) => (tools.length > 0 ? steps.shift() : { text: "A summary." }));
    const { shown } = await typing(user, ["greet", "/compact", "well?", "/handoff", "sure?", "/approve"]);
    expect(shown).toContain("summarised");
    const asked = user.server.requests.filter(({ tools }) => tools.length > 0).slice(2);
    expect(asked.map(({ model }) => model)).toEqual(["strong", "strong", "strong", "cheap", "cheap"]);
    for (const { system } of asked) expect(system).toContain(long);
    expect(user.results()).toEqual([expect.stringContaining("Refused"), expect.stringContaining("hello.txt")]);
  });
});

describe("HTTP", () => {
  test("a client reads the plan and approves that revision", async () => {
    using user = planner();
    await using server = await serve(user, "-y");
    const id = await server.create();
    const path = `/v1/sessions/${id}`;
    expect((await server.get(`${path}/plan`)).status).toBe(404);
    expect((await server.say(id, "greet", { wait: true })).body.status).toBe("completed");
    expect((await server.get(`${path}/plan`)).body).toMatchObject({ plan: PLAN, status: "waiting", revision: 1 });
    expect((await server.get(`${path}/mode`)).body).toMatchObject({ mode: "plan", awaits_approval: true });
    expect((await server.post(`${path}/plan/approve`, { revision: 2 })).status).toBe(409);
    const { body } = await server.post(`${path}/plan/approve`, { revision: 1, wait: true });
    expect(body.files_changed).toEqual(["hello.txt"]);
    expect(models(user)).toEqual(TWO_MODELS);
  });

  test("a server in plan mode approves nothing, and one in code mode leaves a plan waiting", async () => {
    using user = planner();
    await using planning = await serve(user, "--mode", "plan");
    const id = await planning.create();
    await planning.say(id, "greet", { wait: true });
    expect((await planning.post(`/v1/sessions/${id}/plan/approve`)).status).toBe(403);
    expect((await planning.post(`/v1/sessions/${id}/mode`, { mode: "code" })).status).toBe(403);
    await using coding = await serve(user, "--mode", "code", "-y");
    await coding.say(id, "and?", { wait: true });
    expect(isWritten(user)).toBe(false);
  });
});

test("an MCP or A2A caller, who cannot approve, gets the plan and no word of success", async () => {
  using user = planner([STORE, READY, STORE, READY], STAGED + exposing("bmo_run") + SERVING);
  await using mcp = await connectMcp(user, { flags: ["-y"] });
  expect(await mcp.call("bmo_run", { prompt: "greet" })).toMatchObject({
    isError: true,
    text: expect.stringContaining(PLAN),
  });
  await using server = await serve(user, "-y");
  const task = Task.toJSON(await (await clientOf(server)).sendMessage(saying("greet")));
  expect(task.status.state).toBe("TASK_STATE_FAILED");
  expect(JSON.stringify(task)).toContain("Write hello.txt");
});

describe("ACP", () => {
  const modes = (editor) => editor.updates("current_mode_update").map(({ currentModeId }) => currentModeId);
  const asking = (answer) => ({ args: ["-y"], methods: { "session/request_permission": answer } });

  test("the editor shows the plan, asks, and sees it carried out in the same turn", async () => {
    using user = planner();
    await using editor = await connect(user, asking(pick("once")));
    expect((await editor.open()).modes.currentModeId).toBe("plan");
    expect(await editor.prompt("greet")).toBe("end_turn");
    expect(editor.paramsOf("session/request_permission")).toMatchObject([{ toolCall: { kind: "switch_mode" } }]);
    expect(
      editor.updates("plan").map(({ entries }) => entries.map((each) => `${each.status} ${each.content}`)),
    ).toEqual([
      ["pending Write hello.txt", "pending Check it"],
      ["completed Write hello.txt", "completed Check it"],
    ]);
    expect(modes(editor)).toEqual(["code", "plan"]);
    expect(models(user)).toEqual(TWO_MODELS);
    expect(isWritten(user)).toBe(true);
  });

  test.each([
    ["says no", asking(pick("no"))],
    ["has no dialog", { args: ["-y"] }],
  ])("if the editor %s, the plan waits, through a reload, for /approve", async (_, setting) => {
    using user = planner();
    await using first = await connect(user, setting);
    await first.prompt("greet");
    expect(first.said()).toMatch(/Write hello\.txt.*\/approve/s);
    await using editor = await connect(user, { args: ["-y", "--mode", "code"] });
    expect((await editor.open({ sessionId: first.sessionId })).modes.currentModeId).toBe("plan");
    expect(editor.updates("plan")).toHaveLength(1);
    expect(isWritten(user)).toBe(false);
    await editor.prompt("/approve");
    expect(models(user)).toEqual(TWO_MODELS);
    expect(isWritten(user)).toBe(true);
  });

  test("the mode picker answers the open question", async () => {
    using user = planner();
    await using editor = await connect(user, asking(never));
    const turn = editor.prompt("greet");
    await until(() => editor.paramsOf("session/request_permission")[0]);
    await editor.call("session/set_mode", { modeId: "code" });
    expect(await turn).toBe("end_turn");
    expect(isWritten(user)).toBe(true);
    expect(modes(editor)).toEqual(["code", "plan"]);
  });
});
