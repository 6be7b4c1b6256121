import { basename, dirname } from "node:path";
import { isWithin } from "../../../core/paths.ts";
import { guardedDirs, isDisk } from "../../../policy/paths.ts";
import { type Command, type Conduct, type Context, isUnseen, listOf, type Word } from "./command.ts";
import { entriesOf, entryOf, noticed, placesOf } from "./places.ts";

const SYSTEM_FOLDERS = listOf(`/bin /boot /dev /etc /home /lib /lib64 /opt /root /sbin /srv /usr /usr/bin /usr/lib /var
  /Applications /Library /System /Users /private`);

/** Why removing these trees is forbidden, if it is. */
export async function wipes(targets: Word[], context: Context): Promise<string | undefined> {
  const homes = guardedDirs(context.scene.rules).map(({ home }) => home);
  const paths = (await placesOf(targets, context, entryOf)).map(({ path }) => path);
  // A wildcard that is left as it stands, in an empty folder or for another program, means all that the folder holds.
  const patterns = targets.map((word) => ({ ...word, text: word.glob?.replace(/\\(.)/g, "$1") ?? word.text }));
  const emptied = patterns.filter(({ text }) => /(^|\/)\.?\*+\/?$/.test(text));
  const folders = await placesOf(
    emptied.map((word) => ({ ...word, text: dirname(word.text) })),
    context,
  );
  for (const path of [...paths, ...folders.map((folder) => folder.path)]) {
    if (path === dirname(path) || SYSTEM_FOLDERS.includes(path)) return `wipes ${path}`;
    if (homes.some((home) => isWithin(path, home))) return "wipes the home folder";
  }
  const wholes = await Promise.all(homes.map((home) => namesAllOf(home, paths, context)));
  return wholes.includes(true) ? "wipes the home folder" : undefined;
}

async function namesAllOf(folder: string, paths: string[], { scene }: Context): Promise<boolean> {
  const named = new Set(paths.filter((path) => dirname(path) === folder).map((path) => basename(path)));
  if (named.size < 2) return false;
  const visible = (await entriesOf(folder, scene)).filter(({ name }) => !name.startsWith("."));
  return visible.length > 1 && visible.every(({ name }) => named.has(name));
}

/** `$DIR/` and `$DIR/*` are the whole disk when the variable is empty, and `$HOME` may be what it says. */
export function doubtAbout(targets: Word[]): string | undefined {
  const isRisky = ({ text }: Word): boolean =>
    /^(\$\{?\w+\}?\/\*?|(~\w*|\$\{?HOME\b[^/]*)\/?\*?)$/.test(text.replaceAll('"', ""));
  const risky = targets.find((word) => isUnseen(word) && !word.guess && isRisky(word));
  return risky && `${risky.text} is expanded out of bmo's sight, and might be / or the home folder`;
}

/** Programs that format, partition or erase the disk that they are given. */
export async function diskTool(command: Command): Promise<Conduct> {
  const { name, args } = command;
  const texts = args.map(({ text }) => text);
  const effects = await noticed(args, command, true);
  if (!changesDisk(name, texts)) return { readOnly: false, effects };
  const isAimed = name === "diskutil" || (await placesOf(args, command)).some(isDisk);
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
