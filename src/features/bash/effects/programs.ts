import { join, parse } from "node:path";
import { foldersDown } from "../../../core/paths.ts";
import { diskTool } from "./blocklist.ts";
import { asInner, byName, type Command, type Conduct, listOf, literal, type Reading } from "./command.ts";
import { find } from "./find.ts";
import { git } from "./git/git.ts";
import { awk, jq, sed } from "./languages.ts";
import { noticed, statusOf } from "./places.ts";
import { readerReading } from "./readers.ts";
import { fd, grep, ripgrep } from "./searchers.ts";
import { bmo, shell } from "./shells.ts";
import { env, LAUNCHERS, wrapped, wrapperReading } from "./wrappers.ts";
import { WRITERS } from "./writers.ts";
import { xargs } from "./xargs.ts";

const READINGS = byName<Reading>({
  "sh bash dash ash zsh ksh mksh fish csh tcsh": shell,
  "grep egrep fgrep rgrep": grep,
  "awk gawk mawk nawk": awk,
  "sed gsed": sed,
  "fd fdfind": fd,
  rg: ripgrep,
  [`mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard fdisk sfdisk gdisk sgdisk parted diskutil cryptsetup nvme
    hdparm badblocks pvcreate`]: diskTool,
  bmo,
  env,
  find,
  git,
  jq,
  xargs,
});

/**
 * The arguments with which a program only tells its version. Missing on purpose: yarn, pnpm, gradle and the like,
 * which first start whichever version the project's files point to.
 */
const VERSIONS = byName({
  "node npm bun deno ruby php perl gcc g++ clang make docker": ["--version", "-v"],
  "python python3 pip pip3": ["--version", "-V"],
  "cargo rustc": ["--version", "-V"],
  "cc cmake uv gh curl jq rg grep sed psql": ["--version"],
  "java javac": ["--version", "-version"],
  go: ["version"],
});

const RUST_PINS = ["rust-toolchain", "rust-toolchain.toml"];

/** Programs that are given keys and settings to read, and do not write them. */
const NEVER_WRITE = listOf("ssh ssh-add less more bat strings code open shellcheck");

export function readingOf(name: string): Reading | undefined {
  if (/^(mkfs\.|newfs_)/.test(name)) return diskTool;
  // Each of git's subcommands is also a program of its own.
  if (name.startsWith("git-")) return dashedGit;
  const writer = WRITERS.get(name);
  if (writer) return async (command) => ({ ...(await writer(command)), takes: "files" });
  const reading = READINGS.get(name) ?? readerReading(name) ?? wrapperReading(name);
  return (
    reading && (async (command) => ((await tellsVersion(command)) ? { readOnly: true, effects: [] } : reading(command)))
  );
}

async function dashedGit(command: Command): Promise<Conduct> {
  const conduct = await git({ ...command, args: [literal(command.name.slice("git-".length)), ...command.args] });
  return { ...conduct, readOnly: false, hardening: undefined };
}

async function tellsVersion({ name, args, scene, cwd = scene.workspace.cwd }: Command): Promise<boolean> {
  if (args.length !== 1 || !VERSIONS.get(name)?.includes(args[0]?.text ?? "")) return false;
  if (name !== "cargo" && name !== "rustc") return true;
  // rustup would install or start the toolchain that such a file names.
  const pins = foldersDown(parse(cwd).root, cwd).flatMap((folder) => RUST_PINS.map((file) => join(folder, file)));
  return !(await Promise.all(pins.map((path) => statusOf(path, scene)))).some(Boolean);
}

export async function unknownProgram(command: Command): Promise<Conduct> {
  const { name, args } = command;
  if (await tellsVersion(command)) return { readOnly: true, effects: [] };
  const effects = [
    ...(await noticed([literal(".")], command, false)),
    ...(await noticed(args, command, !NEVER_WRITE.includes(name))),
  ];
  if (LAUNCHERS.get(name)?.includes(args[0]?.text ?? "")) {
    effects.push(...(await wrapped({ ...command, args: args.slice(1) }, { flags: "-c=", script: "-c" })).effects);
  }
  if (name.startsWith("python") && args[0]?.text === "-m") {
    effects.push(...asInner((await command.judge(args.slice(1), { ...command, starter: "program" })).effects));
  }
  return { readOnly: false, effects };
}
