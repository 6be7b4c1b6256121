import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";

export const repository: string = join(import.meta.dir, "..");

export const binary: string = join(repository, "dist", process.platform === "win32" ? "bmo.exe" : "bmo");

/** Bytecode and split chunks keep start-up to a few milliseconds: a front end loads only what it imports. */
const FOR_SPEED = ["--bytecode", "--format=esm", "--splitting", "--minify", "--sourcemap", "--compile-jit-policy=8"];

/** Without these, the executable would load `.env`, `bunfig.toml` and modules from the folder it is started in. */
const FOR_SAFETY = [
  "--no-compile-autoload-dotenv",
  "--no-compile-autoload-bunfig",
  "--disallow-code-generation-from-strings=strict",
];

export function compile(): void {
  // Built beside its place and renamed, so that a running bmo keeps its executable.
  const drafts = join(repository, "dist", `draft-${process.pid}`);
  const draft = join(drafts, basename(binary));
  const command = [process.execPath, "build", "--compile", ...FOR_SPEED, ...FOR_SAFETY, "src/main.ts"];
  try {
    const build = Bun.spawnSync([...command, "--outfile", draft], { cwd: repository, stderr: "inherit" });
    if (!build.success) throw new Error("bmo did not compile.");
    renameSync(draft, binary);
  } finally {
    rmSync(drafts, { recursive: true, force: true });
  }
}

export function compileIfStale(): void {
  const sources = new Bun.Glob("src/**").scanSync({ cwd: repository, onlyFiles: false });
  const inputs = [...sources, "package.json", "bun.lock", "scripts/binary.ts"];
  const builtAt = existsSync(binary) ? statSync(binary).mtimeMs : 0;
  if (inputs.some((input) => statSync(join(repository, input)).mtimeMs > builtAt)) compile();
}
