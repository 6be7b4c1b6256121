import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, DONE, setUp } from "../support/bmo.ts";
import { scripted } from "../support/mcp-servers/index.ts";

const denying = (key, ...rules) => `[permissions]\n${key} = ${JSON.stringify(rules)}\n`;
const disabling = (...names) => `[options]\ndisabled_tools = ${JSON.stringify(names)}\n`;
const matching = (matcher) => `[[options.hooks.runloop.pre_tool_use]]\ncommand = "exit 2"\nmatcher = "${matcher}"\n`;

test.each([
  [disabling("lsp_renam"), "Did you mean lsp_rename?"],
  [`${disabling("staged_acept")}auto_lsp = false`, "Did you mean staged_accept?"],
  [disabling("terminal"), "is no tool"],
  [disabling("lsp_*"), "no pattern"],
  [disabling("Bash(rm:*)"), "no pattern"],
  [`${disabling("mcp_githbu_delete")}[mcp.github]\ncommand = "false"`, "mcp_github_"],
  [`${disabling("mcp__github")}[mcp.github]\ncommand = "false"`, "Name each tool"],
  [matching("edit|wirte"), "Did you mean write?"],
  [matching("^(Edit|Wirte)$"), "Did you mean write?"],
  [denying("denied_commands", "Bash"), "names a tool"],
  [denying("denied_commands", "Bsh(rm:*)"), "Check its spelling"],
  [denying("denied_paths", "Read"), "names a tool"],
  [denying("denied_paths", "Raed(./secrets/**)"), "Check its spelling"],
  [denying("denied_paths", "Read(./secrets/**"), "Check its spelling"],
  [matching("Bash(rm:*)"), "matches no tool"],
  [denying("denied_commands", "Bash(*)"), "names no command"],
  [denying("denied_commands", "git * main"), "not its last word"],
  [denying("denied_commands", "Bash(mkfs*)"), "not its last word"],
  [denying("denied_commands", "^git push"), "regular expression"],
  [denying("denied_commands", "curl | sh"), "shell syntax"],
  [denying("denied_commands", "ls ~/private"), "not expanded"],
  [denying("denied_commands", "Read(.env)"), "belongs in denied_paths"],
  [denying("denied_paths", "Bash(rm:*)"), "belongs in denied_commands"],
  [denying("denied_paths", "Edit(docs/**)"), "writing alone"],
  [denying("denied_paths", "secrets", "!secrets/public"), "no exception"],
  [denying("denied_paths", "$HOME/notes"), "not expanded"],
  [denying("denied_paths", ".*\\.pem$"), "regular expression"],
])("a guard that would block nothing is an error at start: %j", async (config, cause) => {
  using user = setUp([DONE], { config });
  expect(await user.run()).toMatchObject({ code: 2, error: expect.stringContaining(cause) });
  expect(user.server.requests).toEqual([]);
});

test("rules in Claude Code's form work as meant", async () => {
  const config = `${denying("denied_commands", "Bash(rm:*)", "Bash(git push *)", "echo 'a|b'", "g++")}
denied_paths = ["Read(./secrets/**)", "Read(//srv/keys)", "app/(auth)"]\nallowed_commands = ["Bash(npm test:*)"]`;
  using user = setUp([], {
    config,
    files: { "secrets/a": "", "sub/bmo.toml": denying("denied_paths", "Read(./x/y)") },
  });
  const explain = async (script, ...flags) => (await user.bmo("shell", "--explain", "-c", script, ...flags)).stdout;
  expect(await explain("rm a")).toContain("denied_commands: rm");
  expect(await explain("git push origin")).toContain("denied_commands: git push");
  expect(await explain("npm test a")).toContain("allowed_commands: npm test");
  expect(await explain("cat secrets/a")).toContain("denied_paths: ./secrets/**");
  expect(await explain("cat /srv/keys/a")).toContain("denied_paths: /srv/keys");
  Bun.spawnSync(["mkdir", user.path(".git")]);
  expect(await explain("cat x/y", "--cwd", "sub")).toContain("denied_paths: sub/x/y");
});

test("a tool is disabled by Claude Code's name for it", async () => {
  using user = setUp([call("view", { file_path: "a" }), DONE], { config: disabling("Read", "WebFetch", "Skill") });
  expect((await user.run()).denied).toMatchObject([{ tool: "view", rule: "options.disabled_tools" }]);
});

test("every tool may be disabled, even where it is absent", async () => {
  const reference = readFileSync(join(import.meta.dir, "../../docs/reference.md"), "utf8");
  const section = reference.split(/^## /m).find((text) => text.startsWith("Tools"));
  const tools = [...section.matchAll(/^(?:\| |### )`(\w+)`/gm)].map(([, name]) => name);
  expect(tools).toContain("lsp_rename");
  using user = setUp([DONE], { config: `${disabling(...tools, "mcp_elsewhere_delete")}auto_lsp = false` });
  expect(await user.run()).toMatchObject({ code: 0 });
});

test.each([
  `${scripted("s")}disabled_tools = ["ehco"]`,
  `${scripted("s")}disabled_tools = ["ec*"]`,
  scripted("s") + disabling("mcp__s__ehco"),
])("a slip in the name of a server's tool disables the tool that was meant, with a warning: %#", async (config) => {
  using user = setUp([call("mcp_s_echo", { text: "x" }), DONE], { config });
  expect(await user.run("-y")).toMatchObject({
    denied: [{ tool: "mcp_s_echo" }],
    stderr: expect.stringContaining("none of its tools"),
  });
});

test("a hook's matcher may name a server's tools as Claude Code does", async () => {
  using user = setUp([call("mcp_s_echo", { text: "x" }), DONE], { config: scripted("s") + matching("mcp__s__.*") });
  expect((await user.run("-y")).denied).toMatchObject([{ rule: expect.stringContaining("pre_tool_use hook") }]);
});

test("to disable edit leaves no other tool that edits in its way", async () => {
  const patch = call("apply_patch", { input: "*** Begin Patch\n*** Delete File: f\n*** End Patch" });
  const edits = call("multiedit", { file_path: "f", edits: [{ old_string: "0", new_string: "1" }] });
  using user = setUp([edits, patch, DONE], { config: disabling("Edit"), files: { f: "0" } });
  await user.run("-y");
  expect(user.results()).toEqual([expect.stringContaining("disabled"), expect.stringContaining("disabled")]);
  expect(user.read("f")).toBe("0");
});

test("to disable write leaves no way to add a file by a patch", async () => {
  const patch = call("apply_patch", { input: "*** Begin Patch\n*** Add File: f\n+0\n*** End Patch" });
  using user = setUp([patch, DONE], { config: disabling("Write") });
  await user.run("-y");
  expect(user.results()).toEqual([expect.stringContaining("disabled")]);
});
