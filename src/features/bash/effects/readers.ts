import type { Effect } from "../../../core/effect.ts";
import { byName, type Command, type Conduct, type Feed, isLater, type Reading, type Word } from "./command.ts";
import { type Arguments, parseArguments } from "./flags.ts";
import { listedNames } from "./names.ts";
import { flagEffects, listing, orHere, placesOf, reads, writes } from "./places.ts";
import { readsOfTrees } from "./walk.ts";

interface Reader {
  /** The flags with which it only reads, in the notation of flags.ts. */
  flags: string;
  /** Listed flags that do more than read. */
  never?: string;
  /**
   * What its operands are: files whose `content` it shows, folders too (`trees`), `names` that it lists (the working
   * folder by default), an input and then an `output`, or `text` that must match the pattern.
   */
  operands: "content" | "trees" | "names" | "output" | RegExp;
  /** What its arguments, joined by blanks, must match, if it does not read them as getopt does. */
  form?: RegExp;
  /** The flags with which it prints some of its input's lines, unchanged. */
  filter?: string;
}

const ANY = /^/;
const NONE = /(?!)/;
const LIST_FILE = "--files0-from";

const READERS = byName<Reader>({
  "cat tac nl rev fold expand unexpand paste comm join cmp od": { flags: "*", operands: "content" },
  hexdump: { flags: "-bcCdovx -ns=", operands: "content" },
  "head tail": { flags: "*", operands: "content", filter: "-# -n=" },
  wc: { flags: `* ${LIST_FILE}<`, never: LIST_FILE, operands: "content" },
  cut: { flags: "* -bcdf= --delimiter= --fields= --output-delimiter=", operands: "content" },
  column: { flags: "-tnxe -cso=", operands: "content" },
  "md5sum sha1sum sha256sum sha512sum shasum cksum": { flags: "-bt -a= --tag", operands: "content" },
  base64: { flags: "-d -w= -o> --decode --wrap=", operands: "content" },
  sort: {
    flags: `-bdfghiMnRrVcCmsuz -ktS= -o> --reverse --unique --numeric-sort --human-numeric-sort --version-sort
      --ignore-case --stable --key= --field-separator= --output> ${LIST_FILE}<`,
    never: LIST_FILE,
    operands: "content",
    filter: "-fnruVz",
  },
  uniq: { flags: "-cdDiuz -fsw= --count --repeated --unique --ignore-case", operands: "output", filter: "-du" },
  xxd: { flags: "-abpuC -cgls=", operands: "output", form: /^(?!(.* )?-[a-z]{2})/is },
  diff: {
    flags: `-qscuenyptTrNiEZbwBad -# -CUWFxI= -X< --brief --unified --context --side-by-side --recursive --new-file
      --color --ignore-all-space --ignore-space-change --ignore-blank-lines --ignore-case --strip-trailing-cr --text
      --suppress-common-lines --exclude= --label= --width= --from-file< --to-file<`,
    never: "--from-file --to-file",
    operands: "trees",
  },
  file: { flags: "-bikLhN --brief --mime --mime-type --mime-encoding", operands: "content" },
  ls: { flags: "* -I= --ignore= --hide= --dereference", never: "-L --dereference", operands: "names" },
  tree: {
    flags: `-acdfghinpqrstuvxACDFJQNSUX -LPI= -o> --gitignore --dirsfirst --filesfirst --prune --noreport --du --si
      --matchdirs --ignore-case --filelimit= --charset= --sort=`,
    operands: "names",
    form: /^(?!(.* )?-[a-zA-Z]*[LPI][^\d ])/s,
  },
  du: {
    flags: "-0abchkmsSx -dBt= --all --total --summarize --human-readable --apparent-size --max-depth= --exclude=",
    operands: "names",
  },
  stat: { flags: "* -c= --format= --printf=", operands: "names" },
  [`echo printf true false test [ expr seq sleep yes tr basename dirname realpath readlink pwd which whereis whoami id
    groups uname arch nproc uptime tty locale printenv getconf`]: { flags: "*", operands: ANY },
  df: { flags: "-ahHiklmPT -tx= --total", operands: ANY },
  free: { flags: "-bkmght", operands: NONE },
  date: { flags: "-uR -I? -dr= --utc --iso-8601 --rfc-3339= --date=", operands: /^\+/ },
  hostname: { flags: "-fsiI", operands: NONE },
  // Other forms of `ps` show each process's environment.
  ps: { flags: "*", operands: /^\w+$/, form: /^(|-?[auxw]+|-ef?|-A|-f?p \d+)$/ },
  pgrep: { flags: "-aflx -u=", operands: ANY },
});

export function readerReading(name: string): Reading | undefined {
  const reader = READERS.get(name);
  return reader && ((command) => conductOf(command, reader));
}

async function conductOf(command: Command, reader: Reader): Promise<Conduct> {
  const parsed = parseArguments(command.args, reader.flags, reader.operands === "output");
  const { operands: role } = reader;
  const effects = [...(await flagEffects(parsed, command)), ...(await operandEffects(parsed, role, command))];
  const fits = (word: Word): boolean =>
    !(role instanceof RegExp) || role === ANY || isLater(word) || role.test(word.text);
  const hasOutput =
    parsed.flags.some(({ takes }) => takes === ">") || (role === "output" && parsed.operands.length > 1);
  const isInForm = reader.form?.test(command.args.map(({ text }) => text).join(" ")) ?? true;
  return {
    readOnly:
      parsed.listed &&
      isInForm &&
      !hasOutput &&
      !(reader.never && parsed.has(reader.never)) &&
      parsed.operands.every(fits),
    takes: role === ANY ? "text" : typeof role === "string" && role !== "output" ? "files" : undefined,
    effects,
    prints: () => (command.name === "ls" ? listed(parsed, command) : passedOn(command, reader.filter)),
  };
}

async function operandEffects({ operands }: Arguments, role: Reader["operands"], command: Command): Promise<Effect[]> {
  if (role instanceof RegExp) return [];
  if (role === "names") return (await placesOf(orHere(operands), command)).map(listing);
  if (role === "trees") return readsOfTrees(await placesOf(operands, command), command.scene, { follow: true });
  if (role !== "output") return reads(operands, command);
  return [...(await reads(operands.slice(0, 1), command)), ...(await writes(operands.slice(1), command))];
}

/** The input, if the command is given no file and only flags that leave lines whole. */
async function passedOn(command: Command, filter: string | undefined): Promise<Feed | undefined> {
  if (command.name === "cat" && command.args.length === 0) return command.input?.();
  if (filter === undefined) return undefined;
  const parsed = parseArguments(command.args, filter);
  const feed = parsed.listed && parsed.operands.length === 0 ? await command.input?.() : undefined;
  return feed?.kind === "names" ? feed : undefined;
}

/** `ls folder` prints names without their folder, so only the working folder and plain files are followed. */
async function listed(parsed: Arguments, command: Command): Promise<Feed | undefined> {
  if (!parsed.flags.every(({ name }) => /^-[1dtrSA]$/.test(name))) return undefined;
  const isHere = parsed.operands.length === 0 && !parsed.has("-d");
  let opensFolder = false;
  const feed = await listedNames(orHere(parsed.operands), command, {
    bare: true,
    async choose({ depth, name, kind }) {
      opensFolder ||= !isHere && kind === "folder" && !parsed.has("-d");
      const prints = isHere ? depth === 1 && (parsed.has("-A") || !name.startsWith(".")) : true;
      return { prints, enters: isHere && depth === 0 };
    },
  });
  return opensFolder ? undefined : feed;
}
