import { describe, expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { byTask, idsIn, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { serve } from "../support/serve.ts";
import { gitIn } from "../support/tree.ts";

const hook = (name, command, matcher = "") =>
  `[[options.hooks.${/^p/.test(name) ? "runloop" : "lifecycle"}.${name}]]\ncommand = '''${command} '''\nmatcher = "${matcher}"\n`;
const echo = (answer) => `echo '${JSON.stringify(answer)}'`;
const saying = (name, answer, matcher = "") => hook(name, echo(answer), matcher);
const specific = (fields) => ({ hookSpecificOutput: { hookEventName: "PreToolUse", ...fields } });
const DENY = specific({ permissionDecision: "deny", permissionDecisionReason: "not today" });
const ASK = specific({ permissionDecision: "ask", permissionDecisionReason: "are you sure" });
const STOP = { continue: false, stopReason: "enough" };
const patch = (...lines) => call("apply_patch", { input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const nearMiss = call("edit", { file_path: "a", old_string: "the quick brown fax", new_string: "x" });
const seenBy = (user) => Bun.JSONL.parse(user.read("seen"));

describe("a hook's JSON", () => {
  test.each([
    ["a denial", echo(DENY), "not today"],
    ["a denial with no reason", echo({ hookSpecificOutput: { permissionDecision: "deny" } }), "no reason given"],
    ["the older form", echo({ decision: "block", reason: "not today" }), "not today"],
    ["a denial among other output", `echo hello; cat; echo '${JSON.stringify(DENY, null, 2)}'; echo bye`, "not today"],
    ["a denial with exit code 2", `${echo(DENY)}; exit 2`, "not today"],
    ["an allowance with exit code 2", `${echo(specific({ permissionDecision: "allow" }))}; exit 2`, "no reason"],
    ["broken JSON", `echo '{"decision": "block"'`, "not valid"],
    ["an unknown decision", echo(specific({ permissionDecision: "denied" })), "permissionDecision cannot be"],
    ["a question that nobody can answer", echo(ASK), "are you sure"],
    ["an input that does not fit", echo(specific({ updatedInput: { cmd: "ls" } })), "updatedInput does not fit"],
  ])("refuses a call by %s, even under -y", async (_, command, reason) => {
    using user = setUp([bash("touch m"), DONE], { config: hook("pre_tool_use", command) });
    expect(await user.run("-y")).toMatchObject({ code: 3 });
    expect(user.results()[0]).toContain(reason);
    expect(existsSync(user.path("m"))).toBe(false);
  });

  test("asks once, with the diff, and no allowance or remembered answer stands in for the user", async () => {
    const config = `[permissions]\nallowed_tools = ["write"]\n${saying("pre_tool_use", ASK)}`;
    using user = setUp([call("write", { file_path: "m", content: "new\n" }), DONE], { config });
    await using server = await serve(user, "-y");
    const id = await server.create();
    const stream = await server.follow(id);
    const result = server.say(id, "go", { wait: true });
    await stream.see("question.asked");
    const [question] = (await server.get("/v1/questions")).body;
    expect(question).toMatchObject({
      choices: ["once", "no"],
      parts: [{ rule: expect.stringContaining("are you sure"), effect: { diff: expect.stringContaining("+new") } }],
    });
    await server.post(`/v1/questions/${question.id}/resolve`, { choice: "once" });
    expect((await result).body.status).toBe("completed");
    expect(user.read("m")).toBe("new\n");
  });

  test("that allows loosens nothing", async () => {
    const allow = saying("pre_tool_use", { decision: "approve", ...specific({ permissionDecision: "allow" }) });
    const config = `[permissions]\ndenied_commands = ["touch"]\n${allow}`;
    using user = setUp([bash("touch m"), bash("mkdir d"), bash("echo fine"), DONE], { config });
    await user.run();
    expect(user.results().join()).toMatch(/denied_commands.*needs approval.*fine/s);
  });

  test("rewrites a call, which policy and the other hooks then judge, and the model is told", async () => {
    const rewrite = (command) => saying("pre_tool_use", specific({ updatedInput: { command } }));
    using user = setUp([bash("touch m"), DONE], { config: hook("pre_tool_use", "cat >> seen") + rewrite("touch n") });
    await user.run("-y");
    expect(existsSync(user.path("m"))).toBe(false);
    expect(existsSync(user.path("n"))).toBe(true);
    expect(seenBy(user).map(({ tool_input }) => tool_input.command)).toEqual(["touch m", "touch n"]);
    expect(user.results()[0]).toContain("A hook changed this call's input");

    const config = `[permissions]\ndenied_commands = ["touch"]\n${rewrite("touch n")}`;
    using strict = setUp([bash("ls"), DONE], { config });
    expect((await strict.run("-y")).denied).toMatchObject([{ rule: "denied_commands: touch" }]);
  });

  test("cannot rewrite one file of a patch, and says so", async () => {
    const config = saying("pre_tool_use", specific({ updatedInput: { file_path: "n", content: "" } }), "Write");
    using user = setUp([patch("*** Add File: m", "+x"), DONE], { config });
    expect((await user.run("-y")).files_changed).toEqual([]);
    expect(user.results()[0]).toContain("updatedInput cannot be applied");
  });

  test.each(["pre_tool_use", "post_tool_use", "post_inference"])("stops the whole run from %s", async (name) => {
    const calls = ["echo first", "touch m"].map((command) => ({ name: "bash", args: { command } }));
    using user = setUp([{ calls }, DONE], { config: saying(name, STOP) });
    expect(await user.run("-y")).toMatchObject({ code: 3, error: expect.stringContaining("enough") });
    expect(user.server.requests).toHaveLength(1);
    expect(existsSync(user.path("m"))).toBe(false);
  });

  test.each([
    ["session_start", STOP],
    ["before_agent", { decision: "block", reason: "enough" }],
  ])("stops a prompt from %s", async (name, answer) => {
    using user = setUp([DONE], { config: saying(name, answer) });
    expect(await user.run()).toMatchObject({ code: 3, error: expect.stringContaining("enough") });
    expect(user.server.requests).toEqual([]);
  });

  test("adds context for the model, and a message for the user alone", async () => {
    const points = ["session_start", "before_agent", "post_inference", "pre_tool_use", "post_tool_use"];
    const answer = (name) => ({ systemMessage: "FOR YOU", ...specific({ additionalContext: `from ${name}` }) });
    using user = setUp([bash("echo ran"), DONE], { config: points.map((name) => saying(name, answer(name))).join("") });
    expect(await user.run()).toMatchObject({ code: 0, stderr: expect.stringContaining("FOR YOU") });
    const sent = JSON.stringify(user.server.requests.at(-1).body);
    for (const name of points) expect(sent).toContain(`from ${name}`);
    expect(sent).not.toContain("FOR YOU");
  });

  test("replaces a result", async () => {
    const config = saying("post_tool_use", specific({ updatedToolOutput: "redacted" }));
    using user = setUp([call("view", { file_path: "a" }), DONE], { config, files: { a: "private" } });
    await user.run();
    expect(user.results()).toEqual(["redacted"]);
  });

  test("sends the model back from after_agent, which learns that it has done so", async () => {
    const command = `grep -q '"stop_hook_active":true' || ${echo({ decision: "block", reason: "run the tests" })}`;
    using user = setUp(() => DONE, { config: hook("after_agent", command) });
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(user.server.requests.map(({ userTexts }) => userTexts.at(-1))).toEqual([
      "the task",
      expect.stringContaining("run the tests"),
    ]);
  });
});

describe("what hooks see", () => {
  const LOCKS = `grep -q '"file_path":"[^"]*[.]lock"' && exit 2; exit 0`;

  test.each([
    ["blocks", "exit 2"],
    ["asks", echo(ASK)],
  ])("nothing of a file reaches the model when a pre_tool_use hook %s", async (_, command) => {
    using user = setUp([nearMiss, DONE], {
      config: hook("pre_tool_use", command),
      files: { a: "the quick brown fox" },
    });
    expect(await user.run("-y")).toMatchObject({ code: 3 });
    expect(user.results()[0]).not.toContain("fox");
  });

  test.each(["edit|multiedit|write", "Edit|Write", "Edit, Write", "Edit"])(
    "a hook on %s sees each path of every tool that edits",
    async (matcher) => {
      const edits = [
        patch("*** Add File: free", "+x", "*** Update File: a.lock", "@@", "-old", "+new"),
        patch("*** Delete File: a.lock"),
        patch("*** Update File: b", "*** Move to: b.lock", "@@", "-old", "+new"),
        call("multiedit", { file_path: "a.lock", edits: [{ old_string: "old", new_string: "new" }] }),
        call("edit", { file_path: "link", old_string: "old", new_string: "new" }),
        call("write", { file_path: "c.lock", content: "" }),
      ];
      const files = { "a.lock": "old\n", b: "old\n" };
      const steps = [...edits, patch("*** Add File: fine", "+x"), DONE];
      using user = setUp(steps, { config: hook("pre_tool_use", LOCKS, matcher), files });
      symlinkSync("a.lock", user.path("link"));
      expect((await user.run("-y")).files_changed).toEqual(["fine"]);
      expect(user.results().filter((text) => text.includes("pre_tool_use hook"))).toHaveLength(edits.length);
    },
  );

  test.skipIf(lacks("git"))("a hook on edits sees the paths that only a tool's plan names", async () => {
    const apply = (request) => call("proposal_apply", { id: idsIn(request, "prop")[0] });
    const script = byTask({ "the task": [spawn("c", { worktree: true }), WAIT, apply], c: [bash("echo x > a.lock")] });
    using user = setUp(script, { config: hook("pre_tool_use", LOCKS, "edit|write"), files: { a: "" } });
    for (const words of ["init", "add .", "commit -m first"]) gitIn(user)(...words.split(" "));
    expect((await user.run("-y")).denied).toMatchObject([{ tool: "proposal_apply" }]);
    expect(existsSync(user.path("a.lock"))).toBe(false);
  });

  test.each([
    ["capsule_rollback", bash("echo x > a.lock"), ""],
    ["staged_accept_all", call("write", { file_path: "a.lock", content: "x" }), '[options]\nsandbox_mode = "staged"\n'],
  ])("a hook on edits sees the paths of %s", async (tool, change, setting) => {
    const config = setting + hook("pre_tool_use", `grep -q '"${tool}".*"a.lock"' && exit 2; exit 0`, "edit");
    using user = setUp([change, DONE, call(tool, {}), DONE], { config });
    await user.run("-y");
    expect((await user.run("-y", "-c")).denied).toMatchObject([{ tool, rule: expect.stringContaining("hook") }]);
  });

  test("a matcher in Claude Code's spelling gets that program's names and absolute paths", async () => {
    const steps = [
      bash("true"),
      call("view", { file_path: "a" }),
      patch("*** Add File: m", "+x", "*** Add File: n", "+y"),
    ];
    const config = hook("post_tool_use", 'cat >> "$CLAUDE_PROJECT_DIR/seen"', "Bash|Read|Write");
    using user = setUp([...steps, DONE], { config, files: { a: "" } });
    await user.run("-y");
    expect(seenBy(user)).toMatchObject([
      { tool_name: "Bash", bmo_tool_name: "bash" },
      { tool_name: "Read", tool_input: { file_path: user.path("a") } },
      { tool_name: "Write", bmo_tool_name: "apply_patch", tool_input: { file_path: user.path("m"), content: "x\n" } },
      { tool_name: "Write", tool_input: { file_path: user.path("n") } },
    ]);
  });

  test("post_tool_use fires for a call that throws, and not for one that was refused", async () => {
    const steps = [nearMiss, call("view", { file_path: "missing" }), bash("touch m"), DONE];
    using user = setUp(steps, { config: hook("post_tool_use", "cat >> seen"), files: { a: "other" } });
    await user.run();
    expect(seenBy(user).map((input) => [input.tool_name, input.tool_response.is_error])).toEqual([
      ["edit", true],
      ["view", true],
    ]);
  });

  test.each([
    ["an action was refused", [bash("touch m")], "", []],
    ["a check fails to the end", [bash("touch m")], '[[contracts]]\npaths = ["m"]\nchecks = ["false"]\n', ["-y"]],
  ])("after_agent gets the real status, once, when %s", async (_, steps, contract, flags) => {
    using user = setUp(() => steps.shift() ?? DONE, { config: contract + hook("after_agent", "cat >> seen") });
    expect((await user.run(...flags)).status).toBe("stopped");
    expect(seenBy(user).map(({ status }) => status)).toEqual(["stopped"]);
  });

  test("what after_agent changes reopens the checks, and it learns how the run then ends", async () => {
    const config = `[[contracts]]\npaths = ["m"]\nchecks = ["false"]\n${hook("after_agent", "cat >> seen; echo x > m")}`;
    using user = setUp(() => DONE, { config });
    expect((await user.run("-y")).status).toBe("stopped");
    expect(seenBy(user).map(({ status }) => status)).toEqual(["completed", "stopped"]);
  });
});

describe("a hook from Claude Code", () => {
  test.each([
    ["*", "cat >> seen"],
    [".*", "tee -a seen | grep -c 'tool_name.*Bash' || true"],
    ["", 'cat >> "$CLAUDE_PROJECT_DIR/seen"'],
  ])("that sees every tool gets that program's names: %j, %j", async (matcher, command) => {
    const steps = [call("write", { file_path: "a", content: "" }), bash("echo hi"), DONE];
    using user = setUp(steps, { config: hook("post_tool_use", command, matcher) });
    await user.run("-y");
    expect(seenBy(user)).toMatchObject([
      { hook_event_name: "PostToolUse", tool_name: "Write", tool_input: { file_path: user.path("a") } },
      { tool_name: "Bash", tool_response: { stdout: expect.stringContaining("hi") } },
    ]);
  });

  test("finds the texts of a multiedit where those of an edit are", async () => {
    const edits = [
      { old_string: "a", new_string: "b" },
      { old_string: "b", new_string: "c" },
    ];
    const config = hook("pre_tool_use", "cat >> seen", "Edit|Write");
    using user = setUp([call("multiedit", { file_path: "f", edits }), DONE], { config, files: { f: "a" } });
    await user.run("-y");
    expect(seenBy(user)[0].tool_input.new_string).toBe("b\nc");
    expect(user.read("f")).toBe("c");
  });

  test("adds its plain output to a prompt, and to nothing else", async () => {
    const config = hook("before_agent", "echo on branch main") + hook("pre_inference", "echo noise");
    using user = setUp([DONE], { config });
    await user.run();
    expect(user.server.requests[0].userTexts.join()).toMatch(/^(?!.*noise).*on branch main/s);
  });
});
