import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { findDirs } from "../../src/config/dirs.ts";
import { Problem } from "../../src/core/errors.ts";
import { realPath } from "../../src/workspace/paths.ts";
import { repository } from "../binary.ts";
import { type Place, runAgent } from "./agent.ts";
import { faultIn, inSandbox } from "./check.ts";
import type { Options } from "./options.ts";
import { applySteps, buildProject, cleanEnvironment } from "./project.ts";
import type { Attempt } from "./report.ts";
import type { Task } from "./task.ts";

/** Makes attempts one after another, in a scratch folder of its own. */
export class Runner implements Disposable {
  readonly #options: Options;
  readonly #signal: AbortSignal;
  readonly #userData = findDirs(process.env).data;
  readonly #scratch = realpathSync(mkdtempSync(join(tmpdir(), "bmo-eval-")));
  /** Each task's project as it begins. */
  readonly #originals = join(this.#scratch, "originals");
  readonly #kept = join(this.#scratch, "kept");
  readonly #current = join(this.#scratch, "current");
  readonly #config: string;

  constructor(options: Options, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
    // The answers, and the user's own sessions and keys, which bmo guards only while they are its data folder.
    const hidden = [import.meta.dir, ...gitFolder(), this.#originals, this.#kept, this.#userData];
    const patterns = hidden.map((path) => realPath(path).replace(/[\\*?[\]{}]/g, "\\$&"));
    this.#config = `[permissions]\ndenied_paths = ${JSON.stringify(patterns)}\n`;
  }

  /** Builds the task, and makes sure that it can be passed here, so that no model is blamed for a missing program. */
  async prepare(task: Task): Promise<void> {
    await buildProject(task, join(this.#originals, task.name));
    const place = this.#freshCopy(task);
    const fault = await this.#check(task, place, await applySteps(task.fix, place.project));
    if (!fault) return;
    throw new Problem(
      `The reference fix of ${task.name} does not pass under --sandbox ${this.#options.sandbox}, so no model was asked.\n` +
        `${fault}\nSee docs/eval.md for what the tasks need, and for other sandboxes.`,
    );
  }

  async attempt(task: Task, repeat: number): Promise<Attempt> {
    const place = this.#freshCopy(task);
    // Keys that `bmo auth` stored are in the data folder. A link leaves no copy of them behind.
    const [keys, link] = [join(this.#userData, "keys"), join(place.data, "keys")];
    if (existsSync(keys)) symlinkSync(keys, link);
    const run = await runAgent(task.prompt, place, this.#options, this.#signal);
    rmSync(link, { recursive: true, force: true });

    const reason = run.providerFailure ?? (await this.#check(task, place, run.text)) ?? null;
    const outcome = run.providerFailure ? "provider_failed" : reason ? "failed" : "passed";
    const { model, session_id, status, error, requests, usage, cost_usd, seconds } = run;
    const folder = this.#options.keep ? this.#keep(`${task.name}-${repeat}`) : null;
    return {
      task: task.name,
      repeat,
      outcome,
      reason,
      model,
      status,
      error,
      requests,
      usage,
      cost_usd,
      seconds,
      session_id,
      folder,
    };
  }

  [Symbol.dispose](): void {
    const unwanted = existsSync(this.#kept) ? [this.#originals, this.#current] : [this.#scratch];
    for (const folder of unwanted) rmSync(folder, { recursive: true, force: true });
  }

  #freshCopy(task: Task): Place {
    this.#signal.throwIfAborted();
    rmSync(this.#current, { recursive: true, force: true });
    const place = { project: join(this.#current, "project"), data: join(this.#current, "data") };
    cpSync(join(this.#originals, task.name), place.project, { recursive: true });
    writeFileSync(join(place.project, ".bmo.toml"), this.#config);
    mkdirSync(place.data, { mode: 0o700 });
    return place;
  }

  async #check(task: Task, { project }: Place, answer: string): Promise<string | undefined> {
    if (!existsSync(project)) return "the project was deleted";
    const data = join(this.#current, "check-data");
    const run = inSandbox(this.#options.sandbox, data, this.#config, this.#signal);
    const fault = await faultIn({ project, before: join(this.#originals, task.name), answer }, task, run);
    rmSync(data, { recursive: true, force: true });
    // A check that Ctrl+C cut short has not failed.
    this.#signal.throwIfAborted();
    return fault;
  }

  #keep(name: string): string {
    mkdirSync(this.#kept, { recursive: true });
    renameSync(this.#current, join(this.#kept, name));
    return join(this.#kept, name);
  }
}

/** Where this checkout's history is, which holds the checks too. A source archive has none. */
function gitFolder(): string[] {
  const { success, stdout } = Bun.spawnSync(["git", "rev-parse", "--git-common-dir"], {
    cwd: repository,
    env: cleanEnvironment(),
  });
  return success ? [resolve(repository, stdout.toString().trim())] : [];
}
