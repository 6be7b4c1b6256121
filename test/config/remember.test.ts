import { expect, test } from "bun:test";
import { lstatSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { readConfigFile } from "../../src/config/file.ts";
import { addToGlobalConfig } from "../../src/config/remember.ts";
import { expandVariables } from "../../src/config/settings.ts";
import { schema } from "../support/schema.ts";
import { scratch } from "../support/scratch.ts";

const ADDITIONS = [
  { path: ["model"], value: "ollama/small" },
  { path: ["providers", "ollama", "base_url"], value: "http://box/v1" },
];

function isWithin(before: string, after: string) {
  let at = 0;
  return [...before].every((character) => {
    at = after.indexOf(character, at) + 1;
    return at > 0;
  });
}

test.each([
  ["bmo.toml", ""],
  ["bmo.toml", "\ufeff# mine\r\n[options]\r\nsandbox_mode = 'staged'"],
  ["bmo.toml", "[providers.ollama] # mine\nmax_retries = 1\n[options]\n"],
  ["bmo.toml", "[providers.ollama]"],
  ["bmo.toml", "[providers.ollama.models.small]\ncontext_window = 9\n"],
  ["bmo.toml", "providers.ollama.max_retries = 1\n"],
  ["BMO.json", "{}"],
  ["bmo.json", '// mine\n{\n  "providers": {"ollama": {"max_retries": 1}}\n}\n'],
])("settings join %s, and all of %j stays", (name, before) => {
  const config = scratch({ [name]: before });
  const file = addToGlobalConfig({ config }, ADDITIONS);
  expect(file).toBe(join(config, name));
  expect(readConfigFile(file)).toMatchObject({
    model: "ollama/small",
    providers: { ollama: { base_url: "http://box/v1" } },
  });
  expect(isWithin(before, readFileSync(file, "utf8"))).toBe(true);
});

test.each(["[providers.ollama]\nbase_url = 'http://other'\n", "providers = { ollama = {} }\n"])(
  "a config that cannot take a setting is left alone, and the user is told what to write: %j",
  (before) => {
    const config = scratch({ "bmo.toml": before });
    expect(() => addToGlobalConfig({ config }, ADDITIONS)).toThrow('providers.ollama.base_url = "http://box/v1"');
    expect(readFileSync(join(config, "bmo.toml"), "utf8")).toBe(before);
  },
);

test("a linked config stays a link, and a model's name stays text", () => {
  const config = scratch({ "dotfile.toml": "" });
  symlinkSync("dotfile.toml", join(config, "bmo.toml"));
  const value = `local/"\${HOME}"`;
  const file = addToGlobalConfig({ config }, [{ path: ["model"], value }]);
  expect(lstatSync(file).isSymbolicLink()).toBe(true);
  expect(expandVariables({ path: ["model"], value: readConfigFile(file).model }, { HOME: "/h" }, schema).value).toBe(
    value,
  );
});
