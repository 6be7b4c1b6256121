// This file completes slash commands, their arguments and `@` paths, and shows the results in a menu.
import { readdir, stat } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import { createDiskFiles, findDirs } from "../../../api/index.ts";
import type { Choice } from "../../../core/format.ts";
import type { Colors } from "../../terminal/output.ts";
import type { DraftBuffer } from "./draft.ts";
import { clipRow } from "./layout.ts";
import { resolveMention } from "./mentions.ts";

/** The chosen item's value replaces the text from `from` to the cursor. */
interface Completion {
  from: number;
  items: Choice[];
}

export type Completer = (before: string) => Promise<Completion | undefined>;

interface CompletionSources {
  cwd: string;
  /** Ripgrep is unpacked here. The default is the user's cache. */
  cacheFolder?: string;
  /** Lists the commands. Their values have no slash, and may be several words. */
  commands(): Promise<Choice[]>;
  listArguments(command: string): Promise<Choice[]>;
}

/** This length exceeds any command or path that someone types. */
const MAX_LOOKBEHIND = 1024;
const OPEN_MENTION = /(?<=^|[\s([{])@(?:"([^"\n]*)|([^\s"]*))$/;

const MAX_PATHS = 100;
const TIME_LIMIT_MS = 1000;

const MAX_ROWS = 8;

export function createCompleter(sources: CompletionSources): Completer {
  let latest = new AbortController();
  return async (before) => {
    latest.abort();
    latest = new AbortController();
    const mention = OPEN_MENTION.exec(before.slice(-MAX_LOOKBEHIND));
    if (mention) {
      const paths = await completePath(mention[1] ?? mention[2] ?? "", sources, latest.signal);
      return toCompletion(before.length - mention[0].length, paths.flatMap(toMention));
    }
    const isCommand = before.length < MAX_LOOKBEHIND && /^\/.*$/.test(before);
    return isCommand ? completeCommand(before.slice(1), sources) : undefined;
  };
}

function toCompletion(from: number, items: Choice[]): Completion | undefined {
  return items.length > 0 ? { from, items } : undefined;
}

/**
 * A folder's mention is left open, so that typing goes on inside it. A name that a mention cannot spell is not offered.
 */
function toMention(path: string): Choice[] {
  if (/["\p{Cc}]/u.test(path)) return [];
  const quote = /[\s`]/.test(path) ? '"' : "";
  return [{ value: `@${quote}${path}${path.endsWith("/") ? "" : `${quote} `}`, label: path }];
}

async function completeCommand(typed: string, sources: CompletionSources): Promise<Completion | undefined> {
  const commands = await sources.commands();
  const named = filterChoices(commands, typed).map(({ value, label, hint }) => ({
    value: `/${value} `,
    label: label ?? `/${value}`,
    hint,
  }));
  const [command] = commands
    .map(({ value }) => value)
    .filter((value) => typed.startsWith(`${value} `))
    .sort((a, b) => b.length - a.length);
  if (command === undefined) return toCompletion(0, named);
  const argument = typed.slice(command.length).trimStart();
  const choices = filterChoices(await sources.listArguments(command), argument);
  if (named.length === 0) return toCompletion(1 + typed.length - argument.length, choices);
  const whole = choices.map(({ value, label = value, hint }) => ({ value: `/${command} ${value}`, label, hint }));
  return toCompletion(0, [...named, ...whole]);
}

/** Lists the exact match, then the choices that begin with what was typed, then those that contain it. */
function filterChoices(choices: Choice[], typed: string): Choice[] {
  const part = typed.toLowerCase();
  const rank = ({ value }: Choice): number => {
    const name = value.toLowerCase();
    return name === part ? 0 : name.startsWith(part) ? 1 : 2;
  };
  return choices
    .filter(({ value, label = "" }) => [value, label].some((name) => name.toLowerCase().includes(part)))
    .sort((a, b) => rank(a) - rank(b));
}

/** Lists the entries of a partly typed path's folder, then matching files anywhere below `cwd`. Folders end in `/`. */
async function completePath(typed: string, sources: CompletionSources, signal: AbortSignal): Promise<string[]> {
  if (typed === "~") return ["~/"];
  const found = await Promise.allSettled([listFolder(typed, sources.cwd), searchProject(typed, sources, signal)]);
  const paths = found.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
  return [...new Set(paths)].slice(0, MAX_PATHS);
}

async function listFolder(typed: string, cwd: string): Promise<string[]> {
  const route = typed.slice(0, typed.lastIndexOf("/") + 1);
  const start = typed.slice(route.length).toLowerCase();
  const folder = resolveMention(route, cwd);
  const names = (await readdir(folder))
    .filter((name) => (start ? name.toLowerCase().startsWith(start) : !name.startsWith(".")))
    .sort()
    .slice(0, MAX_PATHS);
  return Promise.all(
    names.map(async (name) => {
      const status = await stat(join(folder, name)).catch(() => undefined);
      return route + name + (status?.isDirectory() ? "/" : "");
    }),
  );
}

async function searchProject(
  typed: string,
  { cwd, cacheFolder }: CompletionSources,
  signal: AbortSignal,
): Promise<string[]> {
  if (/^(~|\.\.?)?\/|\/$|^.?$/.test(typed)) return [];
  const part = typed.toLowerCase();
  const name = basename(part);
  const limit = AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT_MS)]);
  const files = createDiskFiles(cacheFolder ?? findDirs(process.env).cache);
  const { hits } = await files.search({ path: cwd, glob: toGlob(name) }, limit);
  const rank = (path: string): number => (basename(path).toLowerCase().startsWith(name) ? 0 : 1);
  return hits
    .map(({ path }) => relative(cwd, path).replaceAll(sep, "/"))
    .filter((path) => path.toLowerCase().includes(part))
    .sort((a, b) => rank(a) - rank(b) || a.length - b.length || (a < b ? -1 : 1));
}

/** Builds a glob that matches at least the names that contain `part`, in either letter case. */
function toGlob(part: string): string {
  const letters = part.replace(/[^a-z\d]+/g, "*").replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return `*${letters}*`.replace(/\*+/g, "*");
}

/** The menu holds the completions for the text before the cursor. */
export class CompletionMenu {
  readonly #complete: Completer | undefined;
  readonly #onChange: (() => void) | undefined;
  /** The old results stay in sight while newer ones are awaited, so that the menu does not flicker. */
  #completion: Completion | undefined;
  #selected: number | undefined;
  #request: { isWanted: boolean } | undefined;

  constructor(complete?: Completer, onChange?: () => void) {
    this.#complete = complete;
    this.#onChange = onChange;
  }

  get isOpen(): boolean {
    return this.#completion !== undefined;
  }

  get hasSelection(): boolean {
    return this.#selected !== undefined;
  }

  close(): void {
    this.#completion = undefined;
    this.#selected = undefined;
    this.#request = undefined;
  }

  async refresh(draft: DraftBuffer, isWanted: boolean = false): Promise<void> {
    if (!this.#complete) return;
    const request = { isWanted };
    this.#request = request;
    this.#selected = undefined;
    const result = await this.#complete(draft.text.slice(0, draft.cursor)).catch(() => undefined);
    if (this.#request !== request) return;
    const wasOpen = this.isOpen;
    this.close();
    if (result?.items.length) this.#completion = result;
    if (!wasOpen && !this.isOpen) return;
    if (request.isWanted && this.isOpen) this.accept(draft);
    this.#onChange?.();
  }

  move(step: number): void {
    const count = this.#completion?.items.length ?? 1;
    this.#selected = ((this.#selected ?? (step > 0 ? -1 : 0)) + step + count) % count;
    // The list must not change while the user is choosing from it.
    this.#request = undefined;
  }

  /** Takes the selected item or else the first, as soon as there are results for the present text. */
  accept(draft: DraftBuffer): void {
    const item = this.#completion?.items[this.#selected ?? 0];
    if (this.#request) this.#request.isWanted = true;
    else if (!this.#completion || !item) void this.refresh(draft, true);
    else {
      draft.replace(Math.min(this.#completion.from, draft.cursor), draft.cursor, item.value);
      this.close();
      void this.refresh(draft);
    }
  }

  rows(maxWidth: number, colors: Colors): string[] {
    const items = this.#completion?.items ?? [];
    const height = items.length > MAX_ROWS ? MAX_ROWS - 1 : MAX_ROWS;
    const first = Math.max((this.#selected ?? 0) - height + 1, 0);
    const shown = items.slice(first, first + height);
    const labels = shown.map((item, index) =>
      clipRow(`${first + index === this.#selected ? ">" : " "} ${item.label ?? item.value}`, maxWidth),
    );
    const hintColumn = Math.max(...labels.map((label) => Bun.stringWidth(label))) + 2;
    const rows = labels.map((label, index) => {
      const hint = clipRow(shown[index]?.hint ?? "", maxWidth - hintColumn);
      const gap = " ".repeat(hintColumn - Bun.stringWidth(label));
      return (first + index === this.#selected ? colors.cyan(label) : label) + (hint && gap + colors.dim(hint));
    });
    const count = `  ${first + 1}-${first + height} of ${items.length}`;
    return items.length > height ? [...rows, colors.dim(clipRow(count, maxWidth))] : rows;
  }
}
