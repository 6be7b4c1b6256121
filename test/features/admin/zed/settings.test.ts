import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { findZedSettingsFile } from "../../../../src/features/admin/zed/entries.ts";
import { setZedEntries } from "../../../../src/features/admin/zed/settings.ts";
import { scratch } from "../../../support/scratch.ts";

const BMO = "/opt/my tools/bmo";
const AGENT = { type: "custom", command: BMO, args: ["acp"], env: {} };
const SERVER = { command: BMO, args: ["serve-mcp"], env: {} };
const updated = (text) => setZedEntries(text, [BMO]).text;
const configured = (settings) => JSON.parse(updated(JSON.stringify(settings)));

test("an entry that is there keeps its env, flags, comments and other keys", () => {
  const settings = (command) => `{
    "agent_servers": {
        "bmo": {
            "type": "custom",
            "command": "${command}", // mine
            "args": [ "acp", /* cheap */ "--model", "a/b" ],
            "env": { "KEY": "k" },
            "default_mode": "plan"
        }
    },
    "context_servers": { "bmo": { "command": "${command}", "args": ["serve-mcp"], "enabled": false } }
}`;
  expect(updated(settings("/old/bmo"))).toBe(settings(BMO));
});

test("a comment stays with the setting that it follows", () => {
  expect(updated('{\n    "a": 1 // about a\n}')).toStartWith(
    '{\n    "a": 1, // about a\n    "agent_servers": {\n        "BMO"',
  );
});

test("an entry in Zed's older form, or with flags alone, is brought up to date", () => {
  const old = { command: { path: "/old/bmo", args: ["serve-mcp", "-y"], env: { KEY: "k" } }, env: {} };
  const flagged = { command: "/old/bmo", args: ["--model", "x/y"], env: {} };
  expect(configured({ agent_servers: { BMO: flagged }, context_servers: { bmo: old } })).toEqual({
    agent_servers: { BMO: { ...AGENT, args: ["acp", "--model", "x/y"] } },
    context_servers: { bmo: { command: BMO, args: ["serve-mcp", "-y"], env: { KEY: "k" } } },
  });
  const commented = '{"agent_servers": {"BMO": {"command": "bmo", "args": [/* cheap */ "--model", "x/y"]}}}';
  expect(updated(commented)).toContain('["acp", /* cheap */ "--model", "x/y"]');
});

test.each([
  ['{"command": "/usr/bin/env", "args": ["FOO=1", "bmo", "--model", "x/y", "acp"]}', "starts /usr/bin/env"],
  ['{"command": "/old/bmo", "args": ["serve"]}', "args do not name acp"],
  ['{"command": "/old/bmo", "args": "acp -y"}', "args do not name acp"],
  ['{"command": {"path": "/old/bmo", /* mine */ "args": ["acp"]}}', "comments"],
  ['{"command": {"path": "/old/bmo", "env": {"A": "1"}}, "env": {"B": "2"}}', "env"],
])("the entry %s is left alone, with the reason, and the other is added", (entry, reason) => {
  const { text, leftAlone } = setZedEntries(`{"agent_servers": {"BMO": ${entry}}}`, [BMO]);
  expect(text).toContain(entry);
  expect(leftAlone).toEqual([{ entry: "agent_servers.BMO", reason: expect.stringContaining(reason) }]);
  expect(Bun.JSONC.parse(text).context_servers).toEqual({ bmo: SERVER });
});

test("a bmo that is run from source writes its launcher once", () => {
  const launch = ["/bin/bun", "/src/main.ts"];
  const first = setZedEntries('{"agent_servers": {"BMO": {"command": "bmo", "args": ["acp", "-y"]}}}', launch);
  expect(JSON.parse(first.text).agent_servers.BMO.args).toEqual(["/src/main.ts", "acp", "-y"]);
  expect(setZedEntries(first.text, launch)).toEqual({ text: first.text, leftAlone: [] });
});

test.each(["", " \n", "// only a comment", "/* { */\n"])("settings that are %j gain both entries", (text) => {
  const after = updated(text);
  expect(after).toStartWith(text);
  expect(Bun.JSONC.parse(after)).toEqual({ agent_servers: { BMO: AGENT }, context_servers: { bmo: SERVER } });
});

test("however settings are laid out, both entries are added once and no character is lost", async () => {
  const gap = fc.constantFrom("", " ", "\n", "\r\n\t", "\n\n  ", " // a, }\n", ' /* "b": { */ ', " // c \r\n");
  const objectOf = (keys, value) =>
    fc
      .tuple(fc.uniqueArray(fc.tuple(gap, keys, value, gap), { selector: ([, key]) => key }), fc.boolean(), gap)
      .map(([rows, hasComma, end]) => {
        const properties = rows.map(([before, key, inner, after]) => `${before}"${key}": ${inner}${after}`);
        return `{${properties.join(",")}${hasComma && rows.length > 0 ? "," : ""}${end}}`;
      });
  const inner = objectOf(fc.constantFrom("other", "x"), fc.constantFrom("1", '"// }"', "[1,]", "{}"));
  const settings = objectOf(fc.constantFrom("theme", "agent_servers", "context_servers"), inner);

  const property = fc.property(settings, (text) => {
    const before = Bun.JSONC.parse(text);
    const after = updated(text);
    expect(Bun.JSONC.parse(after)).toEqual({
      ...before,
      agent_servers: { ...before.agent_servers, BMO: AGENT },
      context_servers: { ...before.context_servers, bmo: SERVER },
    });
    expect([...after].reduce((kept, letter) => kept + Number(letter === text[kept]), 0)).toBe(text.length);
    expect(updated(after)).toBe(after);
  });
  await fc.assert(property, { seed: 8, numRuns: 500 });
});

test("the settings are looked for where Zed keeps them on each system", () => {
  const HOME = scratch();
  const usual = join(HOME, ".config/zed/settings.json");
  expect(findZedSettingsFile({ HOME, XDG_CONFIG_HOME: "/x" }, "linux")).toBe("/x/zed/settings.json");
  expect(findZedSettingsFile({ HOME, XDG_CONFIG_HOME: "relative" }, "linux")).toBe(usual);
  expect(findZedSettingsFile({ HOME, FLATPAK_XDG_CONFIG_HOME: "/f" }, "linux")).toBe("/f/zed/settings.json");
  expect(findZedSettingsFile({ HOME, XDG_CONFIG_HOME: "/x" }, "darwin")).toBe(usual);
  expect(findZedSettingsFile({ HOME, APPDATA: "/roaming" }, "win32")).toBe("/roaming/Zed/settings.json");

  const flatpak = ".var/app/dev.zed.Zed/config/zed/settings.json";
  expect(findZedSettingsFile({ HOME: scratch({ [flatpak]: "" }) }, "linux")).toEndWith(flatpak);
  const both = scratch({ [flatpak]: "", ".config/zed/settings.json": "" });
  expect(findZedSettingsFile({ HOME: both }, "linux")).toBe(join(both, ".config/zed/settings.json"));
});
