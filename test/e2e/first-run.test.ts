import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DONE, type Setting, setUp, until } from "../support/bmo.ts";
import { openTerminal } from "../support/terminal.ts";

const DOWN = "\x1b[B";
const DUMB = { TERM: "dumb" };

/** Someone with no provider, for whom Anthropic is the fake server. */
function newcomer(setting: Setting = {}, script: Parameters<typeof setUp>[0] = () => DONE) {
  const user = setUp(script, setting);
  const configFile = join(user.home, ".config/bmo/bmo.toml");
  writeFileSync(configFile, "# mine\n");
  Object.assign(user.env, { ANTHROPIC_BASE_URL: user.server.url });
  return {
    ...user,
    config: () => readFileSync(configFile, "utf8"),
    hasKeys: () => existsSync(join(user.data, "keys")),
  };
}

async function reply(terminal: ReturnType<typeof openTerminal>, question: string, keys: string) {
  await terminal.see(question);
  terminal.type(keys);
}

test("a refused key is not kept, and a good one leads to a working prompt, now and later", async () => {
  using user = newcomer({ env: { NO_COLOR: "1" } });
  using terminal = openTerminal(user, ["hello"]);
  await reply(terminal, "Azure OpenAI", "\r");
  await reply(terminal, "Paste your Anthropic API key", "sk-wrong-0123456789\r");
  await terminal.see("wants a valid API key");
  await terminal.see("Choose another provider");
  expect(user.hasKeys()).toBe(false);
  terminal.type("\r");
  await reply(terminal, "Paste your Anthropic API key", `${user.server.key}\r`);
  await terminal.see("answered.");
  await terminal.see("Done.");
  expect(terminal.raw()).not.toContain("0123456789");
  expect(terminal.raw()).not.toMatch(/\[(3\d|9\d)m/);
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.config()).toBe("# mine\n");
  expect(readdirSync(user.cwd)).toEqual([]);
});

test("a server's models can be searched, and the choice joins the global config", async () => {
  const models = [...Array.from({ length: 20 }, (_, index) => `filler-${index}`), "wanted", "odd\x1b[2J"];
  using user = newcomer({ server: { models } });
  using terminal = openTerminal(user, ["hello"]);
  await reply(terminal, "Azure OpenAI", `${DOWN.repeat(8)}\r`);
  await reply(terminal, "Server address", `${new URL(user.server.url).host}\r`);
  await reply(terminal, "Enter for none", `${user.server.key}\r`);
  await reply(terminal, "filler-0", "odd");
  await reply(terminal, "odd\\u001b[2J", "\x7f\x7f\x7fwanted\r");
  await terminal.see("Done.");
  expect(user.config()).toBe(
    `model = "local/wanted"\n# mine\n\n[providers.local]\nbase_url = "${user.server.url}/v1"\n`,
  );
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.server.requests.map(({ model }) => model)).toEqual(["wanted", "wanted", "wanted"]);
});

test("a dumb terminal gets numbered choices, a pointer for a cloud, and a way back", async () => {
  using user = newcomer({ env: DUMB, server: { key: null, models: ["first", "second"] } });
  using terminal = openTerminal(user, ["hello"]);
  await reply(terminal, "Number", "11\r");
  await terminal.see("AWS_REGION");
  await reply(terminal, "Number", "9\r");
  await reply(terminal, "Server address", "ftp://nowhere\r");
  await reply(terminal, "(hidden)", "\r");
  await terminal.see("That is no server address");
  await reply(terminal, "Number", "2\r");
  await reply(terminal, "Number", "ollama\r");
  await reply(terminal, "Server address [http://127.0.0.1:11434/v1]", `${user.server.url}\r`);
  await reply(terminal, "Number", "2\r");
  await terminal.see("ollama/second answered.");
  expect(terminal.raw().split("answered.")[0]).not.toContain("\x1b");
  await terminal.see("Done.");
});

test.each(["Esc", "Ctrl+D", "SIGTERM"])(
  "%s leaves the set-up with the cursor shown and a way to do it by hand",
  async (way) => {
    using user = newcomer();
    using terminal = openTerminal(user);
    await terminal.see("Azure OpenAI");
    if (way === "SIGTERM") terminal.child.kill(way);
    else terminal.type(way === "Esc" ? "\x1b" : "\x04");
    await terminal.see("bmo auth <provider>");
    expect(await terminal.child.exited).toBe(130);
    expect(terminal.raw().lastIndexOf("\x1b[?25h")).toBeGreaterThan(terminal.raw().lastIndexOf("\x1b[?25l"));
  },
);

test("a check that hangs can be cancelled, and keeps nothing", async () => {
  using user = newcomer({ env: DUMB }, () => new Promise(() => {}));
  using terminal = openTerminal(user);
  await reply(terminal, "Number", "1\r");
  await reply(terminal, "(hidden)", `${user.server.key}\r`);
  await until(() => user.server.requests.length > 0);
  terminal.type("\x03");
  expect(await terminal.child.exited).toBe(130);
  expect(user.hasKeys()).toBe(false);
  expect(terminal.raw()).not.toContain(user.server.key);
});

test("`config connect` does the same without questions", async () => {
  using user = newcomer({ server: { key: null, models: ["small"] } });
  const connect = ["config", "connect", "llamacpp", "--address", user.server.url];
  expect((await user.bmo(...connect)).stdout).toBe("small\nName one with --model.\n");
  expect((await user.bmo(...connect, "--model", "small")).stdout).toStartWith("llamacpp/small answered.");
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
});

test("the trust question shows a hook whole and harmless, and type-ahead does not answer it", async () => {
  const long = `touch marker # ${"x".repeat(300)}`;
  const hook = `[[options.hooks.lifecycle.session_start]]\ncommand = "${long}\\u001b[2K\\u009b\\u200b end"\n`;
  using user = setUp([DONE], { files: { "bmo.toml": hook } });
  using terminal = openTerminal(user, ["hello"]);
  terminal.type("y\ry\r");
  await terminal.see(`${long}\\u001b[2K\\u009b\\u{200b} end`);
  await reply(terminal, "Trust these settings?", "you could fix the tests\r");
  await reply(terminal, "Trust these settings?", "n\r");
  await terminal.see("Done.");
  expect(existsSync(user.path("marker"))).toBe(false);
});
