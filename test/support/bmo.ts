// Most end-to-end tests start here: this file sets up a user and a scripted model, and runs the compiled binary.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { type Options, type Script, type Step, startFakeModel, type WireName } from "./fake-model/index.ts";
import { scratch, type Tree, writeTree } from "./scratch.ts";

export interface Setting {
  /** The project's files. */
  files?: Tree;
  /** This text is added to the global config, after the provider's table. */
  config?: string;
  env?: Record<string, string>;
  wire?: WireName;
  server?: Options;
}

export const call = (name: string, args: object | string): Step => ({ calls: [{ name, args }] });
export const bash = (command: string, more: object = {}): Step => call("bash", { command, ...more });
export const DONE: Step = { text: "Done." };

/** A user with a temporary home, a project and a scripted model, for driving the compiled binary. */
export function setUp(steps: (Step | Script)[] | Script = [], setting: Setting = {}) {
  const server = startFakeModel(steps, setting.server);
  const home = scratch();
  const cwd = scratch(setting.files);
  const data = join(home, ".local/share/bmo");
  const env = { PATH: process.env.PATH ?? "", HOME: home, LC_ALL: "C.UTF-8", ...setting.env };

  const configure = (config = "") => {
    const provider = server.providerToml(setting.wire ?? "messages");
    writeTree(home, { ".config/bmo/bmo.toml": `model = "fake/model"\n${provider}${config}` });
  };
  configure(setting.config);

  const start = (args: string[], stdin: Bun.Spawn.Writable = "ignore") =>
    Bun.spawn([binary, ...args], { cwd, env, stdin, stdout: "pipe", stderr: "pipe" });
  const bmo = (...args: string[]) => outcomeOf(start(args));

  return {
    server,
    home,
    cwd,
    data,
    env,
    configure,
    start,
    bmo,
    /** This runs a command in JSON format, and parses what it prints. */
    json: async (...args: string[]) => JSON.parse((await bmo(...args, "--format", "json")).stdout),
    /** This runs `bmo run` in JSON format, and gives its result's fields beside the exit code. */
    async run(...args: string[]) {
      const { code, stdout, stderr } = await bmo("run", "the task", "--format", "json", ...args);
      return { code, stderr, ...JSON.parse(stdout) };
    },
    /** This gives the text of every tool result that the model has been sent, without the times of slow commands. */
    results: () => server.requests.at(-1)?.results.map(({ text }) => text.replace(/ It took \d+ s\./, "")) ?? [],
    path: (name: string) => join(cwd, name),
    read: (name: string) => readFileSync(join(cwd, name), "utf8"),
    write: (files: Tree) => writeTree(cwd, files),
    [Symbol.dispose]: () => server.stop(),
  };
}

export type User = ReturnType<typeof setUp>;

export async function outcomeOf(child: Bun.Subprocess<Bun.Spawn.Writable, "pipe", "pipe">) {
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  return { code, stdout, stderr };
}

/** Waits for a condition, so that no test depends on how quick the machine is. */
export async function until<Value>(condition: () => Value, what: () => string = () => String(condition)) {
  const deadline = Date.now() + 30_000;
  for (;;) {
    const value = condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what()}`);
    await Bun.sleep(5);
  }
}

export function freePort(): number {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** A zombie counts as gone: it runs no more, and only waits for a parent to notice. */
export function isRunning(pid: number): boolean {
  const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]).stdout.toString();
  return state.trim() !== "" && !state.includes("Z");
}
