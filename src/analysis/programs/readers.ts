// Analyzes programs that read and print: the simple ones from a table, and `sed`, `awk` and `jq`, whose own programs
// decide whether they only read.
import type { Effect } from "../../core/effect.ts";
import {
  type Analyzer,
  type CommandEffects,
  indexByName,
  isLater,
  type ShellCommand,
  type StdinContent,
  toLiteral,
  type Word,
} from "../command.ts";
import { type ParsedArgs, parseArgs } from "../flags.ts";
import {
  defaultToCwd,
  findSensitiveArguments,
  resolveFlagEffects,
  resolvePlaces,
  resolveReads,
  resolveWrites,
  toListing,
} from "../places.ts";
import { collectTreeReads, sampleListing } from "../walk.ts";

interface Reader {
  /** With these flags the program only reads. They are in the notation of flags.ts. */
  flags: string;
  /** These flags are among `flags`, but do more than read. */
  never?: string;
  /**
   * The operands are files whose `content` the program shows, folders too (`trees`), `names` that it lists (the working
   * folder by default), an input and then an `output`, or text that must match the pattern.
   */
  operands: "content" | "trees" | "names" | "output" | RegExp;
  /** The arguments, joined by blanks, must match this if the program does not read them as getopt does. */
  form?: RegExp;
  /** With these flags the program prints some of its input's lines, unchanged. */
  filter?: string;
}

const ANY = /^/;
const NONE = /(?!)/;
const LIST_FILE = "--files0-from";

const READERS = indexByName<Reader>({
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

const SED_FLAGS = `-nErsuz -i? -el= -f< --quiet --silent --regexp-extended --separate --null-data --posix --sandbox
  --in-place --expression= --file<`;

// A bracket that holds the delimiter is read differently by different seds, so it does not pass.
const buildSedPattern = (delimiter: string): string =>
  String.raw`(?:\\.|\[(?:\^|(?!\^))(?:\]|(?!\]))(?:\[:\w+:\]|(?!${delimiter}|\[[:.=])[^\]\n])*\]|(?!${delimiter})[^\\[\n])*`;
const SED_ADDRESS = String.raw`(?:\d+(?:~\d+)?|\$|[+~]\d+|/${buildSedPattern("/")}/[IM]*)`;
const SED_REPLACE = String.raw`s(?<mark>[/|#,:@!%])${buildSedPattern(String.raw`\k<mark>`)}\k<mark>(?:\\.|(?!\k<mark>)[^\\\n])*\k<mark>[gpiImM\d]*`;
const SED_COMMAND = new RegExp(
  String.raw`[\s;]*(?:${SED_ADDRESS}(?: *, *${SED_ADDRESS})?)? *!? *(?:\{|(?:${SED_REPLACE}|[qQl] *\d*|[pPdDnNgGhHxzF=}])(?= *(?:[;}\n]|$)))[\s;]*`,
  "y",
);

const JQ_FLAGS = `-cnersRCMSja -f --tab --indent= --compact-output --null-input --exit-status --raw-output --slurp
  --raw-input --sort-keys --join-output --color-output --monochrome-output --from-file --stream`;

export function findReaderAnalyzer(name: string): Analyzer | undefined {
  const reader = READERS.get(name);
  return reader && ((command) => analyzeReader(command, reader));
}

async function analyzeReader(command: ShellCommand, reader: Reader): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, reader.flags, reader.operands === "output");
  const { operands: role } = reader;
  const effects = [
    ...(await resolveFlagEffects(parsed, command)),
    ...(await resolveOperandEffects(parsed, role, command)),
  ];
  const isAllowedOperand = (word: Word): boolean =>
    !(role instanceof RegExp) || role === ANY || isLater(word) || role.test(word.text);
  const hasOutput =
    parsed.flags.some(({ takes }) => takes === ">") || (role === "output" && parsed.operands.length > 1);
  const isInForm = reader.form?.test(command.args.map(({ text }) => text).join(" ")) ?? true;
  return {
    readOnly:
      parsed.allFlagsKnown &&
      isInForm &&
      !hasOutput &&
      !(reader.never && parsed.has(reader.never)) &&
      parsed.operands.every(isAllowedOperand),
    operandKind: role === ANY ? "text" : typeof role === "string" && role !== "output" ? "files" : undefined,
    effects,
    prints: () =>
      command.name === "ls" ? predictLsOutput(parsed, command) : predictFilterOutput(command, reader.filter),
  };
}

async function resolveOperandEffects(
  { operands }: ParsedArgs,
  role: Reader["operands"],
  command: ShellCommand,
): Promise<Effect[]> {
  if (role instanceof RegExp) return [];
  if (role === "names") return (await resolvePlaces(defaultToCwd(operands), command)).map(toListing);
  if (role === "trees")
    return collectTreeReads(await resolvePlaces(operands, command), command.environment, {
      follow: true,
      showsBinary: true,
    });
  if (role !== "output") return resolveReads(operands, command);
  return [...(await resolveReads(operands.slice(0, 1), command)), ...(await resolveWrites(operands.slice(1), command))];
}

/** Predicts that a command prints its input, if it is given no file and only flags that leave lines whole. */
async function predictFilterOutput(
  command: ShellCommand,
  filter: string | undefined,
): Promise<StdinContent | undefined> {
  if (command.name === "cat" && command.args.length === 0) return command.input?.();
  if (filter === undefined) return undefined;
  const parsed = parseArgs(command.args, filter);
  const stdin = parsed.allFlagsKnown && parsed.operands.length === 0 ? await command.input?.() : undefined;
  return stdin?.kind === "names" ? stdin : undefined;
}

/**
 * Predicts the names that `ls` prints. `ls folder` prints them without their folder, so only the working folder and
 * plain files are followed.
 */
async function predictLsOutput(parsed: ParsedArgs, command: ShellCommand): Promise<StdinContent | undefined> {
  if (!parsed.hasOnly(/^-[1dtrSA]$/)) return undefined;
  const isHere = parsed.operands.length === 0 && !parsed.has("-d");
  let opensFolder = false;
  const stdin = await sampleListing(defaultToCwd(parsed.operands), command, {
    bare: true,
    async choose({ depth, name, kind }) {
      opensFolder ||= !isHere && kind === "folder" && !parsed.has("-d");
      const prints = isHere ? depth === 1 && (parsed.has("-A") || !name.startsWith(".")) : true;
      return { prints, enters: isHere && depth === 0 };
    },
  });
  return opensFolder ? undefined : stdin;
}

/** Separates the program, which is given by flags or else as the first operand, from the files. */
function splitProgramAndFiles(
  parsed: ParsedArgs,
  textFlags: string,
  fileFlags: string,
): { program: Word[]; files: Word[] } {
  if (parsed.has(`${textFlags} ${fileFlags}`)) return { program: parsed.values(textFlags), files: parsed.operands };
  return { program: parsed.operands.slice(0, 1), files: parsed.operands.slice(1) };
}

function isProgramSafe(program: Word[], isSafe: (text: string) => boolean): boolean {
  return program.every((word) => isLater(word) || (word.unresolved !== "unseen" && isSafe(word.text)));
}

/** Tells whether a sed script has only commands that print, which leaves out `w`, `r` and `e`. */
function isSedPrintOnly(script: string): boolean {
  SED_COMMAND.lastIndex = 0;
  while (SED_COMMAND.lastIndex < script.length) if (!SED_COMMAND.test(script)) return false;
  return true;
}

export async function analyzeSed(command: ShellCommand): Promise<CommandEffects> {
  // BSD's `-i ''` has its suffix as a word of its own.
  const args = command.args.filter((word, index) => word.text !== "" || command.args[index - 1]?.text !== "-i");
  const parsed = parseArgs(args, SED_FLAGS);
  const { program, files } = splitProgramAndFiles(parsed, "-e --expression", "-f --file");
  const inPlace = parsed.has("-i --in-place");
  const isSafe = isProgramSafe(program, isSedPrintOnly);
  const effects = [...(await resolveFlagEffects(parsed, command)), ...(await resolveReads(files, command))];
  if (inPlace) effects.push(...(await resolveWrites(files, command)));
  if (!isSafe) {
    const named = program.flatMap(({ text }) =>
      [...text.matchAll(/[rRwW] *([^\s;}]+)$/gm)].map((match) => match[1] ?? ""),
    );
    effects.push(...(await findSensitiveArguments(named.map(toLiteral), command, true)));
  }
  const isUnderstood = parsed.allFlagsKnown && isSafe && !parsed.has("-f --file");
  return { readOnly: isUnderstood && !inPlace, namesItsWrites: isUnderstood && inPlace, operandKind: "files", effects };
}

/** Tells whether an awk program has no way to run a command, or to open a file that is not an operand. */
function isAwkSelfContained(program: string): boolean {
  if (/system|getline|ARGV|ARGC|SYMTAB|extension|@|\\\n/.test(program)) return false;
  // Only `print` and `printf` can redirect. Telling their strings from patterns would take awk's own parser.
  const start = program.search(/print/);
  if (start < 0) return true;
  const printing = program.slice(start).replace(/\|\||>=/g, "");
  return !/[|>]/.test(program.includes("/") || program.includes("#") ? printing : extractPrintStatements(program));
}

function extractPrintStatements(program: string): string {
  const bare = program.replace(/"(\\.|[^"\\])*"/g, '""').replace(/\|\||>=/g, "");
  return (bare.match(/print[^;}]*/g) ?? []).join("");
}

export async function analyzeAwk(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, "-Fvi= -f< --field-separator= --assign= --file< --include=", true);
  const { program, files } = splitProgramAndFiles(parsed, "-e", "-f --file");
  const isSafe = isProgramSafe(program, isAwkSelfContained) && !files.some(({ text }) => text.startsWith("/inet"));
  const effects = [...(await resolveFlagEffects(parsed, command)), ...(await resolveReads(files, command))];
  if (parsed.has("-i --include")) effects.push(...(await resolveWrites(files, command)));
  if (!isSafe) {
    const strings = program.flatMap(({ text }) => [...text.matchAll(/"([^"]+)"/g)].map((match) => match[1] ?? ""));
    effects.push(
      ...(await findSensitiveArguments(strings.filter((text) => text !== "/").map(toLiteral), command, true)),
    );
  }
  return {
    readOnly: parsed.allFlagsKnown && isSafe && !parsed.has("-f --file -i --include"),
    operandKind: "files",
    effects,
  };
}

export async function analyzeJq(command: ShellCommand): Promise<CommandEffects> {
  const args: Word[] = [];
  const loaded: Word[] = [];
  for (let index = 0; index < command.args.length; index++) {
    const word = command.args[index] as Word;
    if (/^--(slurpfile|rawfile)$/.test(word.text)) loaded.push(...command.args.slice(index + 2, index + 3));
    // These flags take a name and a value, which getopt has no way to say.
    if (/^--(arg|argjson|slurpfile|rawfile)$/.test(word.text)) index += 2;
    else args.push(word);
  }
  const parsed = parseArgs(args, JQ_FLAGS);
  const { program, files } = splitProgramAndFiles(parsed, "-f", "--from-file");
  const isSafe = isProgramSafe(program, (text) => !/(?<![.\w])(import|include|modulemeta)\b/.test(text));
  const effects = await resolveReads([...loaded, ...files], command);
  return { readOnly: parsed.allFlagsKnown && isSafe && !parsed.has("-f --from-file"), operandKind: "files", effects };
}
