// This file lays out the text of `--help`.
import type { CAC, Command } from "cac";
import { HELP_TOPICS, type HelpPlace } from "../../api/index.ts";

const WIDTH = 100;
/** A longer name gets a line to itself. */
const MAX_NAME_WIDTH = 30;

/** These are the places of the command line's own commands. The features' manifests have the others. */
const OWN_PLACES: Record<string, HelpPlace> = {
  run: ["Work", 0],
  shell: ["Work", 100],
  serve: ["Connect other programs", 1],
  "serve-mcp": ["Connect other programs", 2],
  acp: ["Connect other programs", 3],
};

type Row = [name: string, description: string];

/** Formats the help of one command, of a group such as `session`, or else of bmo as a whole. */
export function formatCliHelp(
  cli: CAC,
  command: Command | undefined,
  group: string | undefined,
  places: Record<string, HelpPlace>,
): string {
  const listFlagRows = (of: Command | undefined): Row[] =>
    (of?.options ?? []).map((flag) => [flag.rawName, flag.description]);
  if (command && !command.isDefaultCommand) {
    return joinParagraphs(
      `Usage: bmo ${command.rawName} [flags]`,
      `${command.description}.`,
      formatSection("Commands", listMembers(cli, command.name).map(toRow)),
      formatSection("Flags", listFlagRows(command)),
    );
  }
  if (group) {
    return joinParagraphs(
      `Usage: bmo ${group} <command> [flags]`,
      formatSection("Commands", listMembers(cli, group).map(toRow)),
      "Each has a --help with its flags.",
    );
  }
  const inOrder = Object.entries({ ...OWN_PLACES, ...places }).sort(([, a], [, b]) => a[1] - b[1]);
  const listTopicWords = (title: string): string[] =>
    inOrder.filter(([, [topic]]) => topic === title).map(([word]) => word);
  const placed = inOrder.map(([word]) => word);
  const rest = cli.commands
    .map(({ name }) => name.split(" ")[0] ?? "")
    .filter((word) => word && !placed.includes(word));
  const topics = [
    ...HELP_TOPICS.map((title) => [title, listTopicWords(title)] as const),
    ["Set up", [...new Set(rest)].sort()] as const,
  ];
  const rows = topics.map(([title, words]) => ({ title, rows: words.flatMap((word) => summarizeGroup(cli, word)) }));
  const column = measureColumn(rows.flatMap((topic) => topic.rows));
  return joinParagraphs(
    'Usage: bmo ["prompt"] [flags]   Work with the agent in a REPL\n       bmo <command> [flags]',
    ...rows.map((topic) => formatSection(topic.title, topic.rows, column)),
    formatSection("Flags of the REPL and of bmo run", [...listFlagRows(command), ...listFlagRows(cli.globalCommand)]),
    "Each group and command has its own help, as in bmo session --help or bmo config show --help.",
  );
}

function listMembers(cli: CAC, group: string): Command[] {
  return cli.commands.filter(({ name }) => name.startsWith(`${group} `));
}

function toRow({ rawName, description }: Command): Row {
  return [rawName, description];
}

/** A group takes one row, which names its commands. */
function summarizeGroup(cli: CAC, word: string): Row[] {
  const members = listMembers(cli, word);
  const [only] = members.length > 0 ? members : cli.commands.filter(({ name }) => name === word);
  if (!only) return [];
  if (members.length < 2) return [toRow(only)];
  const parent = only.name.replace(/ \S+$/, "");
  const group = members.every(({ name }) => name.startsWith(`${parent} `)) ? parent : word;
  return [[`${group} …`, members.map(({ name }) => name.slice(group.length + 1)).join(", ")]];
}

function measureColumn(rows: Row[]): number {
  return Math.max(0, ...rows.map(([name]) => name.length).filter((length) => length <= MAX_NAME_WIDTH)) + 4;
}

function formatSection(title: string, rows: Row[], column: number = measureColumn(rows)): string {
  const width = Math.max(Math.min(process.stdout.columns || WIDTH, WIDTH) - column, 30);
  const newLine = `\n${" ".repeat(column)}`;
  const lines = rows.map(([name, description]) => {
    const start = name.length + 4 > column ? `  ${name}${newLine}` : `  ${name}`.padEnd(column);
    return (start + Bun.wrapAnsi(description, width).replaceAll("\n", newLine)).trimEnd();
  });
  return rows.length > 0 ? [`${title}:`, ...lines].join("\n") : "";
}

function joinParagraphs(...texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}
