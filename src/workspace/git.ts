import { existsSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../core/errors.ts";

const TIME_LIMIT_MS = 60_000;

/** bmo's own use of git runs none of the user's hooks, and takes no path for a pattern. */
const QUIET = ["--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];

export interface GitOptions {
  input?: Uint8Array | string;
  env?: Record<string, string>;
}

/** The repository at a workspace's root. */
export class Git {
  readonly root: string;
  readonly #env: Record<string, string>;

  constructor(root: string, env: Record<string, string>) {
    this.root = root;
    this.#env = env;
  }

  get isPresent(): boolean {
    return existsSync(join(this.root, ".git")) && Bun.which("git", { PATH: this.#env.PATH }) !== null;
  }

  /** Null outside a repository, and before its first commit. */
  async head(): Promise<string | null> {
    return (
      (this.isPresent && (await this.attempt(["rev-parse", "--quiet", "--verify", "HEAD"]))?.toString().trim()) || null
    );
  }

  async text(args: string[], options?: GitOptions): Promise<string> {
    const { stdout, stderr, exitCode } = await this.#run(args, options);
    if (exitCode !== 0) throw new Problem(`git ${args[0]} failed: ${stderr.trim()}`);
    return stdout.toString().replace(/\n$/, "");
  }

  /** Its output, or undefined if it fails. */
  async attempt(args: string[], options?: GitOptions): Promise<Buffer | undefined> {
    const { stdout, exitCode } = await this.#run(args, options);
    return exitCode === 0 ? stdout : undefined;
  }

  async #run(
    args: string[],
    { input, env }: GitOptions = {},
  ): Promise<{ stdout: Buffer; stderr: string; exitCode: number }> {
    const child = Bun.spawn(["git", ...QUIET, ...args], {
      cwd: this.root,
      env: { ...this.#env, ...env },
      stdio: [input === undefined ? "ignore" : new Blob([Buffer.from(input)]), "pipe", "pipe"],
      timeout: TIME_LIMIT_MS,
    });
    const [stdout, stderr, exitCode] = await Promise.all([child.stdout.bytes(), child.stderr.text(), child.exited]);
    return { stdout: Buffer.from(stdout), stderr, exitCode };
  }
}
