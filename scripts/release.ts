// Builds every target into dist/release. See docs/releasing.md.
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { optionalDependencies } from "../package.json";
import { BEST_FORM, compile, repository } from "./binary.ts";
import { faultOf, MIB } from "./release/inspect.ts";
import { noticesFor } from "./release/notices.ts";
import { TARGETS, type Target } from "./release/targets.ts";

const INSTALLERS = ["install.sh", "install.ps1"];
const NOTICES = "THIRD-PARTY-NOTICES.txt";

const release = join(repository, "dist/release");
const drafts = join(repository, "dist/release-draft");
const assets = join(drafts, "assets");

function run(command: string[], cwd: string): void {
  const { success } = Bun.spawnSync(command, { cwd, stdio: ["ignore", "ignore", "inherit"] });
  if (!success) throw new Error(`This failed: ${command.join(" ")}`);
}

function build({ name, runtime, executable, archive }: Target): void {
  const folder = join(drafts, name);
  const metafile = join(drafts, `${name}.json`);
  const bun = join(repository, "node_modules/@oven", runtime, "bin", executable.replace("bmo", "bun"));
  const cross = [`--target=${runtime}`, `--compile-executable-path=${bun}`];
  // Machine code can be made only for the machine that makes it.
  const form = name === "linux-x64" ? BEST_FORM : "bytecode";
  compile(join(folder, executable), form, [...(form === "bytecode" ? cross : []), `--metafile=${metafile}`]);

  const bytes = readFileSync(join(folder, executable));
  const fault = faultOf(bytes, name);
  if (fault) throw new Error(`bmo for ${name} cannot be released: ${fault}.`);

  copyFileSync(join(repository, "LICENSE"), join(folder, "LICENSE"));
  writeFileSync(join(folder, NOTICES), noticesFor(JSON.parse(readFileSync(metafile, "utf8"))));
  const pack = archive.endsWith(".zip") ? ["zip", "-qX"] : ["tar", "--numeric-owner", "--owner=0", "--group=0", "-czf"];
  run([...pack, join(assets, archive), executable, "LICENSE", NOTICES], folder);
  const [whole, packed] = [bytes.length, Bun.file(join(assets, archive)).size].map((size) => (size / MIB).toFixed(1));
  console.log(`${name.padEnd(13)} ${whole} MiB, ${packed} packed`);
}

function writeChecksums(files: string[]): void {
  const lines = files.map((file) => `${Bun.SHA256.hash(readFileSync(join(assets, file)), "hex")}  ${file}\n`);
  writeFileSync(join(assets, "SHA256SUMS"), lines.join(""));
}

try {
  const pinned = optionalDependencies["@oven/bun-linux-x64"];
  // Bytecode suits only the version of Bun that wrote it.
  if (Bun.version !== pinned) throw new Error(`A release needs Bun ${pinned}, and this is ${Bun.version}.`);
  for (const folder of [release, drafts]) rmSync(folder, { recursive: true, force: true });
  mkdirSync(assets, { recursive: true });

  // Each target's own Bun and ripgrep, checked against bun.lock.
  run([process.execPath, "install", "--frozen-lockfile", "--production", "--os=*", "--cpu=*"], repository);
  for (const target of TARGETS) build(target);
  for (const file of INSTALLERS) copyFileSync(join(repository, "scripts", file), join(assets, file));
  writeChecksums([...TARGETS.map(({ archive }) => archive), ...INSTALLERS]);
  renameSync(assets, release);
  console.log("Wrote dist/release");
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  rmSync(drafts, { recursive: true, force: true });
}
