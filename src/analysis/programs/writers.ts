// Analyzes programs that write, move or delete files. It ends with the built-in blocklist, which forbids wiping the
// system, the home folder or a disk.
import { basename, dirname, join } from "node:path";
import type { Effect, Place, WriteEffect } from "../../core/effect.ts";
import { isWithin } from "../../core/paths.ts";
import {
  findDenial,
  isConcealed,
  isDisk,
  isProtected,
  listGuardedDirs,
  listProtectedPlaces,
} from "../../policy/paths.ts";
import {
  type AnalysisContext,
  type AnalysisEnv,
  type Analyzer,
  type CommandEffects,
  indexByName,
  isUnseen,
  type ShellCommand,
  splitNames,
  toLiteral,
  type Word,
} from "../command.ts";
import { type ParsedArgs, parseArgs } from "../flags.ts";
import {
  findSensitiveArguments,
  isFolder,
  joinPlace,
  markLargeOverwrite,
  resolveEntry,
  resolveFlagEffects,
  resolvePlace,
  resolvePlaces,
  resolveReads,
  resolveWrites,
  toDeletion,
  toWrite,
  tryGetStatus,
  tryListFolder,
} from "../places.ts";
import { collectTreeReads, isSkippableFolder, walkFolder } from "../walk.ts";

interface Transfer {
  source: Word;
  target: Place;
}

interface Wipe {
  /** This says why the blocklist forbids the command. */
  reason: string;
  /** This is unset if what would be wiped is the home folder. */
  systemFolder?: string;
}

const RECURSIVE = "-r -R --recursive";

const TRANSFER_FLAGS = `* -St= --suffix= --target-directory= --no-target-directory --recursive --archive --parents --link
  --symbolic --dereference --directory`;

export const WRITER_ANALYZERS: Map<string, Analyzer> = indexByName({
  "rm unlink rmdir": withNamedWrites(analyzeRemove),
  trash: analyzeTrash,
  "rimraf del-cli": (command) => analyzeTreeDeletion(parseArgs(command.args, "*").operands, command),
  "tee sponge": withNamedWrites(createOperandWriter("")),
  touch: withNamedWrites(createOperandWriter("-dtr= --date= --reference=")),
  "mkdir mkfifo": withNamedWrites(createOperandWriter("-m= --mode=")),
  truncate: withNamedWrites(createOperandWriter("-sr= --size= --reference=")),
  shred: createOperandWriter("-ns= --iterations= --size= --random-source<", toDeletion),
  "chmod chown chgrp": analyzeModeChange,
  "cp install": analyzeCopy,
  mv: withNamedWrites(analyzeMove),
  ln: analyzeLink,
  rsync: analyzeRsync,
  dd: analyzeDd,
  "tar zip": analyzeArchive,
  "gzip gunzip pigz unpigz": createCompressorAnalyzer(".gz"),
  "bzip2 bunzip2": createCompressorAnalyzer(".bz2"),
  "xz unxz": createCompressorAnalyzer(".xz"),
  "zstd unzstd": createCompressorAnalyzer(".zst"),
});

const HOME_WIPE: Wipe = { reason: "wipes the home folder" };
const SYSTEM_FOLDERS =
  splitNames(`/bin /boot /dev /etc /home /lib /lib64 /opt /root /sbin /srv /usr /usr/bin /usr/lib /var
  /Applications /Library /System /Users /private`);

/** Analyzes a command that removes or changes whole trees. */
export async function analyzeTreeChange(targets: Word[], command: ShellCommand): Promise<CommandEffects> {
  const wipe = await findWipe(targets, command);
  return wipe ? { ...toMutation([]), blocked: wipe.reason } : analyzeTreeWrites(targets, command);
}

async function analyzeTreeWrites(targets: Word[], command: ShellCommand): Promise<CommandEffects> {
  const effects: Effect[] = [];
  for (const place of await resolvePlaces(targets, command, resolveEntry)) {
    const isLink = (await resolvePlace(toLiteral(place.path), command))?.path !== place.path;
    effects.push(...(isLink ? [toWrite(place)] : await collectTreeWrites(place, place, command.environment)));
  }
  return { ...toMutation(effects), doubt: findPossibleWipe(targets) };
}

async function analyzeTreeDeletion(targets: Word[], command: ShellCommand): Promise<CommandEffects> {
  const result = await analyzeTreeChange(targets, command);
  const effects = result.effects.map((effect) =>
    effect.kind === "write" && effect.whole ? { ...effect, deletes: true } : effect,
  );
  return { ...result, effects };
}

async function analyzeRemove(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, "* --recursive");
  if (parsed.has(RECURSIVE)) return analyzeTreeDeletion(parsed.operands, command);
  return toMutation((await resolvePlaces(parsed.operands, command, resolveEntry)).map(toDeletion));
}

/** The trash can give back what it takes, so that is no deletion. */
function analyzeTrash(command: ShellCommand): Promise<CommandEffects> {
  return analyzeTreeChange(parseArgs(command.args, "*").operands, command);
}

/** Wraps the analyzer of a program that changes nothing beyond what its effects declare. */
function withNamedWrites(analyzer: Analyzer): Analyzer {
  return async (command) => ({ ...(await analyzer(command)), namesItsWrites: true });
}

/** Creates the analyzer of a program that writes to each operand. */
function createOperandWriter(flags: string, toEffect = toWrite): Analyzer {
  return async (command) => {
    const parsed = parseArgs(command.args, `* ${flags}`);
    const written = (await resolvePlaces(parsed.operands, command)).map(toEffect);
    return toMutation([...(await resolveFlagEffects(parsed, command)), ...written]);
  };
}

async function analyzeModeChange(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, "* --recursive --reference=");
  const isModeAFlag = command.name === "chmod" && parsed.has("-r -w -x -X -s -t");
  const files = parsed.operands.slice(isModeAFlag || parsed.has("--reference") ? 0 : 1);
  const followed = await resolveWrites(files, command);
  if (!parsed.has("-R --recursive")) return toMutation(followed);
  const wipe = await findWipe(files, command);
  if (!wipe) {
    const result = await analyzeTreeWrites(files, command);
    return { ...result, effects: [...followed, ...result.effects] };
  }
  // Giving the home folder back to its owner is a repair, and loses nothing.
  const blocked = wipe.systemFolder?.startsWith("/") ? "changes the owner or mode of the system's files" : undefined;
  // A write to one protected place is enough to make the command ask.
  const guarded = listProtectedPlaces(command.environment.rules).slice(0, 1);
  return { ...toMutation([...followed, ...guarded.map((path) => toWrite({ path }))]), blocked };
}

/** Works out where each source of `cp`, `mv`, `ln`, `install` or `rsync` arrives. */
async function resolveTransfers(
  parsed: ParsedArgs,
  command: ShellCommand,
): Promise<{ sources: Word[]; transfers: Transfer[] }> {
  const [folder] = parsed.values("-t --target-directory");
  const isAlone = command.name === "ln" && parsed.operands.length === 1;
  const sources = folder || isAlone ? parsed.operands : parsed.operands.slice(0, -1);
  const last = folder ?? (isAlone ? toLiteral(".") : parsed.operands.at(-1));
  const place = last && (await resolvePlace(last, command));
  if (!last || !place) return { sources, transfers: [] };
  const isInto =
    !parsed.has("-T --no-target-directory") &&
    (last.text.endsWith("/") || (await isFolder(place, command.environment)));
  const transfers: Transfer[] = [];
  for (const source of sources) {
    const isContents = command.name === "rsync" && source.text.endsWith("/");
    const name = parsed.has("--parents") ? source.text : basename(source.text);
    const text = isInto && source.known && !isContents ? `${last.text}/${name}` : last.text;
    const target = await (/^(mv|ln)$/.test(command.name) ? resolveEntry : resolvePlace)(toLiteral(text), command);
    if (target) transfers.push({ source, target });
  }
  return { sources, transfers };
}

async function collectTargetWrites(transfers: Transfer[], command: ShellCommand): Promise<Effect[]> {
  const effects: Effect[] = [];
  for (const { source, target } of transfers) {
    const from = await resolvePlace(source, command);
    const [first = toWrite(target), ...rest] = from ? await collectTreeWrites(from, target, command.environment) : [];
    effects.push(await markLargeOverwrite(first, command.environment), ...rest);
  }
  return effects;
}

async function analyzeCopy(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, `${TRANSFER_FLAGS} ${command.name === "install" ? "-gmo=" : ""}`);
  if (command.name === "install" && parsed.has("-d --directory"))
    return toMutation(await resolveWrites(parsed.operands, command));
  const { sources, transfers } = await resolveTransfers(parsed, command);
  const places = await resolvePlaces(sources, command);
  const reads = await collectTreeReads(places, command.environment, { follow: parsed.has("-L --dereference") });
  const linked = parsed.has("-l --link") ? places.map(toWrite) : [];
  // A whole tree may be copied through links that are in its way.
  const namesItsWrites = command.name === "cp" && !parsed.has(`${RECURSIVE} -a --archive`);
  return { ...toMutation([...reads, ...linked, ...(await collectTargetWrites(transfers, command))]), namesItsWrites };
}

export async function analyzeMove(command: ShellCommand): Promise<CommandEffects> {
  const { sources, transfers } = await resolveTransfers(parseArgs(command.args, TRANSFER_FLAGS), command);
  const result = await analyzeTreeChange(sources, command);
  if (result.blocked) return result;
  return { ...result, effects: [...result.effects, ...(await collectTargetWrites(transfers, command))] };
}

async function analyzeLink(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, TRANSFER_FLAGS);
  const { sources, transfers } = await resolveTransfers(parsed, command);
  // A hard link is a second name that policy could not trace back.
  const named = parsed.has("-s --symbolic")
    ? await findSensitiveArguments(sources, command, false)
    : await resolveWrites(sources, command);
  return toMutation([...named, ...(await collectTargetWrites(transfers, command))]);
}

async function analyzeRsync(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, "* -ef= --exclude= --include= --filter= --rsh= --exclude-from< --files-from<");
  const { sources, transfers } = await resolveTransfers({ ...parsed, has: () => false }, command);
  const excluded = parsed.has("--include --filter -f") ? [] : parsed.values("--exclude").map(({ text }) => text);
  const includes = ({ name }: { name: string }): boolean => !excluded.includes(name);
  const reads = await collectTreeReads(await resolvePlaces(sources, command), command.environment, {
    includes,
    follow: parsed.has("-L"),
  });
  const deletes = parsed.flags.some(({ name }) => name.startsWith("--del"));
  const emptied = deletes ? transfers.map(({ target }) => toLiteral(target.path)) : [];
  const cleared = await analyzeTreeChange(emptied, command);
  if (cleared.blocked) return cleared;
  return toMutation([
    ...(await resolveFlagEffects(parsed, command)),
    ...reads,
    ...cleared.effects,
    ...(await collectTargetWrites(transfers, command)),
  ]);
}

async function analyzeDd(command: ShellCommand): Promise<CommandEffects> {
  const findValues = (key: string): Word[] =>
    command.args
      .filter(({ text }) => text.startsWith(key))
      .map((word) => ({ ...word, text: word.text.slice(key.length) }));
  const doubt = findValues("of=").some(isUnseen) ? "dd writes to a file or disk that bmo cannot see" : undefined;
  const reads = await resolveReads(findValues("if="), command);
  return { ...toMutation([...reads, ...(await resolveWrites(findValues("of="), command))]), doubt };
}

/** Analyzes `tar` and `zip`, which pack whole folders into an archive from which anything can read them. */
async function analyzeArchive(command: ShellCommand): Promise<CommandEffects> {
  const [first, ...others] = command.args;
  const isTar = command.name === "tar";
  const args =
    isTar && first?.known && !first.text.startsWith("-") ? [toLiteral(`-${first.text}`), ...others] : command.args;
  const parsed = parseArgs(
    args,
    isTar ? "* -fC= --file= --directory= --exclude= --create --remove-files" : "* -x= --move",
  );
  const packs = !isTar || parsed.has("-c -r -u --create");
  const excluded = parsed.values("--exclude -x").map(({ text }) => text.replace(/^\.\//, ""));
  const folder = await resolvePlace(parsed.values("-C --directory").at(-1) ?? toLiteral("."), command);
  const tops = packs ? await resolvePlaces(parsed.operands, { ...command, cwd: folder?.path }) : [];
  const reads = await collectTreeReads(tops, command.environment, { includes: ({ name }) => !excluded.includes(name) });
  const named = [...parsed.values("-f --file -C --directory"), ...(packs && isTar ? [] : parsed.operands)];
  const moves = packs && parsed.has(isTar ? "--remove-files" : "-m --move");
  const sources = moves ? parsed.operands.slice(isTar ? 0 : 1) : [];
  const removed = await analyzeTreeChange(sources, { ...command, cwd: folder?.path });
  const sensitive = await findSensitiveArguments(named, command, true);
  return { ...removed, effects: [...reads, ...removed.effects, ...sensitive] };
}

/** Creates the analyzer of a program that puts a packed file in the place of each plain one, or the reverse. */
function createCompressorAnalyzer(suffix: string): Analyzer {
  return async (command) => {
    const parsed = parseArgs(command.args, "* -STo= --suffix= --stdout --keep --list --test --recursive");
    const effects = await findSensitiveArguments(command.args, command, true);
    if (parsed.has("-c -l -t --stdout --list --test")) return toMutation(effects);
    const toggleSuffix = (text: string): string =>
      text.endsWith(suffix) ? text.slice(0, -suffix.length) : text + suffix;
    const created = parsed.operands.map((word) => ({ ...word, text: toggleSuffix(word.text) }));
    const removed = parsed.has("-k --keep") ? [] : parsed.operands;
    const places = await resolvePlaces([...removed, ...created], command, resolveEntry);
    const whole = parsed.has("-r --recursive");
    return toMutation([...effects, ...places.map((place) => ({ ...toWrite(place), whole }))]);
  };
}

/** Returns a write to `target`, and to each guarded path that it gets from holding what `source` holds now. */
async function collectTreeWrites(source: Place, target: Place, environment: AnalysisEnv): Promise<WriteEffect[]> {
  const { rules } = environment;
  const effects: WriteEffect[] = [{ ...toWrite(target), whole: true }];
  if (!(await isFolder(source, environment))) return effects;
  // The fixed protected places are found however large the tree is.
  const fixed = listProtectedPlaces(rules);
  for (const path of [...fixed, join(rules.root, ".git")].filter((each) => isWithin(target.path, each))) {
    if (await tryGetStatus(join(source.path, path.slice(target.path.length)), environment))
      effects.push(toWrite({ path }));
  }
  const complete = await walkFolder(source, environment, false, (entry) => {
    const place = joinPlace(target, entry.relativePath);
    // The git settings of some other clone, in /tmp for one, may go with their folder.
    const isGuarded = isProtected(place, rules) && isWithin(rules.root, place.path);
    const isDenied = findDenial(place, rules) !== undefined;
    if (isGuarded || isDenied || (entry.kind !== "folder" && isConcealed(place, rules))) effects.push(toWrite(place));
    if (isDenied) return "stop";
    return isGuarded || isSkippableFolder(entry, environment) ? "skip" : "enter";
  });
  return complete ? effects : [...effects, { ...toWrite(target), unchecked: true }];
}

function toMutation(effects: Effect[]): CommandEffects {
  return { readOnly: false, effects };
}

/** Tells whether removing these trees would wipe the system or the home folder. */
export async function findWipe(targets: Word[], context: AnalysisContext): Promise<Wipe | undefined> {
  const homes = listGuardedDirs(context.environment.rules).map(({ home }) => home);
  const paths = (await resolvePlaces(targets, context, resolveEntry)).map(({ path }) => path);
  // A wildcard that is left as it stands, in an empty folder or for another program, means all that the folder holds.
  const patterns = targets.map((word) => ({ ...word, text: word.glob?.replace(/\\(.)/g, "$1") ?? word.text }));
  const emptied = patterns.filter(({ text }) => /(^|\/)\.?\*+\/?$/.test(text));
  const folders = await resolvePlaces(
    emptied.map((word) => ({ ...word, text: dirname(word.text) })),
    context,
  );
  for (const path of [...paths, ...folders.map((folder) => folder.path)]) {
    if (path === dirname(path) || SYSTEM_FOLDERS.includes(path)) return { reason: `wipes ${path}`, systemFolder: path };
    if (homes.some((home) => isWithin(path, home))) return HOME_WIPE;
  }
  const wholes = await Promise.all(homes.map((home) => coversWholeFolder(home, paths, context)));
  return wholes.includes(true) ? HOME_WIPE : undefined;
}

async function coversWholeFolder(folder: string, paths: string[], { environment }: AnalysisContext): Promise<boolean> {
  const named = new Set(paths.filter((path) => dirname(path) === folder).map((path) => basename(path)));
  if (named.size < 2) return false;
  const visible = (await tryListFolder(folder, environment)).filter(({ name }) => !name.startsWith("."));
  return visible.length > 1 && visible.every(({ name }) => named.has(name));
}

/**
 * Says why unseen targets might be a wipe: `$DIR/` and `$DIR/*` are the whole disk when the variable is empty, and
 * `$HOME` may be what it says.
 */
function findPossibleWipe(targets: Word[]): string | undefined {
  const isRisky = ({ text }: Word): boolean =>
    /^(\$\{?\w+\}?\/\*?|(~\w*|\$\{?HOME\b[^/]*)\/?\*?)$/.test(text.replaceAll('"', ""));
  const risky = targets.find((word) => isUnseen(word) && !word.guess && isRisky(word));
  return risky && `${risky.text} is expanded out of bmo's sight, and might be / or the home folder`;
}

/** Analyzes a program that formats, partitions or erases the disk that it is given. */
export async function analyzeDiskTool(command: ShellCommand): Promise<CommandEffects> {
  const { name, args } = command;
  const texts = args.map(({ text }) => text);
  const effects = await findSensitiveArguments(args, command, true);
  if (!changesDisk(name, texts)) return { readOnly: false, effects };
  const isAimed = name === "diskutil" || (await resolvePlaces(args, command)).some(isDisk);
  const doubt = args.some(isUnseen) ? `${name} is given a device that bmo cannot see` : undefined;
  return { readOnly: false, effects, doubt, blocked: isAimed ? "wipes a disk" : undefined };
}

function changesDisk(name: string, args: string[]): boolean {
  const has = (pattern: RegExp): boolean => args.some((word) => pattern.test(word));
  if (name === "diskutil") return has(/^(erase|zeroDisk|randomDisk|secureErase|partitionDisk|reformat)/i);
  if (name === "cryptsetup") return has(/^(luksFormat|erase|luksErase)$/);
  if (name === "nvme") return has(/^(format|sanitize)$/);
  if (name === "hdparm") return has(/^--security-erase/);
  if (name === "badblocks") return has(/^-\w*w/);
  if (name === "wipefs") return has(/^(-\w*[ao]|--all|--offset)/) && !has(/^(-n|--no-act)$/);
  if (name === "parted") return has(/^(mklabel|mktable|rm|mkpart)\b/);
  if (name === "sgdisk") return has(/^(-[Zzod]|--(zap|clear|delete))/);
  return !(/disk$/.test(name) && has(/^(-l|--list|-d|--dump)$/));
}
