// These dialogs interrupt a turn to ask for an approval or an answer, without taking keys that were meant for the
// draft.
import { formatActions, listChoices } from "../../api/index.ts";
import type { ApprovalAnswer, ApprovalRequest, Question } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { type Colors, toPrintable, toVisible, toVisibleLine } from "../terminal/output.ts";
import { colorDiff, listRequestDiffs } from "../terminal/progress.ts";
import { LineEditor } from "./input/editor.ts";
import type { Key } from "./input/keys.ts";
import type { Frame } from "./screen.ts";
import type { TerminalUi, UiDialog } from "./ui.ts";

type Choice = ApprovalAnswer["choice"];

const CHOICE_KEYS: Record<Choice, string> = { once: "y", session: "s", project: "a", all_edits: "e", no: "n" };
const CHOICE_LABELS: Record<Choice, string> = {
  once: "yes, once",
  session: "for this session",
  project: "always for this project",
  all_edits: "all workspace edits this session",
  no: "no",
};

/**
 * Typing that was meant for the draft must never answer a question. So a key answers only when it stands alone: after
 * a quiet moment, which is longer for someone who has been typing, and with no other key on its heels.
 */
const QUIET_BEFORE_MS = 250;
const QUIET_AFTER_TYPING_MS = 1500;
const QUIET_AFTER_MS = 500;
/** This wait applies to an answer that is remembered. Enter cuts either wait short. */
const QUIET_AFTER_LASTING_MS = 1500;

const WORDS: Record<string, string> = { yes: "y", no: "n" };

/** Asks the user to approve a call. Returns undefined if the turn ends first. */
export async function askForApproval(
  ui: TerminalUi,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<ApprovalAnswer | undefined> {
  const { screen, colors } = ui;
  const options = mapKeysToChoices(request);
  const menu = [...options].map(([key, { label }]) => `  ${colors.bold(key)}  ${toVisibleLine(label)}`);
  ui.print([...describeRequest(request, colors, screen.columns), ...menu].join("\n"));
  ui.ringIfAway();

  const prompt = `${colors.bold("Allow?")} `;
  const key = await readKey(ui, prompt, [...options.keys()], signal);
  const choice = options.get(key ?? "")?.choice;
  if (!choice) return undefined;
  ui.print(`${prompt}${key}`);
  if (choice !== "no") return { choice };
  const reason = await readLine(ui, "Say why, or Enter: ", signal, "expected");
  if (reason) ui.print(`  ${toPrintable(reason)}`);
  return { choice, reason: reason || undefined };
}

/** Asks the model's question, and returns the answer in words. An option's number stands for that option. */
export async function askForAnswer(
  ui: TerminalUi,
  { text, options, asker }: Question,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { screen, colors } = ui;
  const menu = options.map((option, index) => `  ${colors.bold(String(index + 1))}  ${toVisibleLine(option)}`);
  const how = options.length > 0 ? "Type a number or your own answer." : "Type your answer.";
  const question = Bun.wrapAnsi(toPrintable(asker ? `From ${asker}: ${text}` : text), screen.columns - 1);
  ui.print(["", colors.yellow(question), ...menu, colors.dim(`${how} Enter alone skips.`)].join("\n"));
  ui.ringIfAway();

  const prompt = `${colors.bold("Answer:")} `;
  const typed = await readLine(ui, prompt, signal);
  if (typed === undefined) return undefined;
  const answer = (/^\d+$/.test(typed) && !options.includes(typed) && options[Number(typed) - 1]) || typed;
  ui.print(prompt + toPrintable(answer));
  return answer;
}

/** Describes an answer that another process gave. The request may never have been shown here. */
export function describeAnswer(request: ApprovalRequest | Question, answer: ApprovalAnswer | { text: string }): string {
  const asked = "parts" in request ? `Allow ${formatActions(request)}?` : request.text;
  const said =
    "text" in answer
      ? answer.text || "(skipped)"
      : [CHOICE_LABELS[answer.choice], answer.reason].filter(Boolean).join(": ");
  return `Answered elsewhere: ${toVisibleLine(shorten(asked, 80))} ${toVisibleLine(said)}`;
}

function mapKeysToChoices(request: ApprovalRequest): Map<string, { choice: Choice; label: string }> {
  const rule = request.remember.map((each) => each.label).join(", ");
  const formatLabel = (choice: Choice): string =>
    choice === "session" || choice === "project" ? `${CHOICE_LABELS[choice]}: ${rule}` : CHOICE_LABELS[choice];
  return new Map(listChoices(request).map((choice) => [CHOICE_KEYS[choice], { choice, label: formatLabel(choice) }]));
}

function describeRequest({ tool, subject, parts, asker }: ApprovalRequest, colors: Colors, columns: number): string[] {
  // The call's own line has room for only the start of a long script.
  const isCut =
    toVisibleLine(subject) !== toPrintable(subject) ||
    Bun.stringWidth(`• ${tool} ${toPrintable(subject)}`) >= Math.min(columns, 100);
  return [
    ...(asker ? [colors.cyan(`• ${toVisibleLine(tool)}, by ${toVisibleLine(asker)}`)] : []),
    ...(isCut || asker ? [toVisible(subject).replace(/^/gm, colors.dim("│ "))] : []),
    ...listRequestDiffs(parts).map((diff) => colorDiff(toVisible(diff), colors)),
    colors.yellow(`${tool} needs approval to:`),
    ...parts.map(({ action, rule }) => `  ${toVisibleLine(action)} ${colors.dim(`(${toVisibleLine(rule)})`)}`),
    "",
  ];
}

/** Shows a dialog until it settles. Returns undefined if `signal` fires first. */
async function showDialog<Result>(
  ui: TerminalUi,
  signal: AbortSignal,
  open: (settle: (result: Result | undefined) => void) => UiDialog,
): Promise<Result | undefined> {
  if (signal.aborted) return undefined;
  const { promise, resolve } = Promise.withResolvers<Result | undefined>();
  const cancel = (): void => settle(undefined);
  const dialog = open(settle);
  function settle(result: Result | undefined): void {
    signal.removeEventListener("abort", cancel);
    if (ui.dialog === dialog) ui.dialog = undefined;
    ui.screen.refresh();
    resolve(result);
  }
  signal.addEventListener("abort", cancel);
  ui.dialog = dialog;
  ui.screen.refresh();
  return promise;
}

/** Reads one of `answers`, pressed on its own. Every answer but `y` and `n` counts as remembered. */
function readKey(ui: TerminalUi, prompt: string, answers: string[], signal: AbortSignal): Promise<string | undefined> {
  const note = ui.colors.dim("Your typing is kept. To answer, pause, then press one key.");
  let lastKeyAt = performance.now();
  let hasPaused = false;
  let isTyping = ui.draft.text !== "";
  let candidate: Key | undefined;
  let timer: Timer | undefined;

  return showDialog<string>(ui, signal, (settle) => {
    /** Clears the draft, which by now holds only attempts at an answer, unless the user is writing a prompt. */
    function accept(answer: string): void {
      if (!isTyping && !signal.aborted) ui.draft.set("");
      settle(answer);
    }

    function divert(key: Key): void {
      if (ui.screen.isDumb && !ui.draft.text && key.name === "text") ui.print(note);
      ui.type(key);
      const draft = ui.draft.text.toLowerCase();
      const tries = [...Object.keys(WORDS), ...answers.map((answer) => answer.repeat(Math.min(draft.length, 9)))];
      isTyping ||= !tries.some((each) => each.startsWith(draft));
    }

    function press(key: Key): void {
      const quiet = performance.now() - lastKeyAt;
      const pending = candidate;
      hasPaused ||= key.name === "text" && quiet >= QUIET_BEFORE_MS;
      const word = hasPaused && !isTyping && Object.hasOwn(WORDS, ui.draft.text) ? WORDS[ui.draft.text] : undefined;
      const entered = key.name === "enter" && (pending?.text.toLowerCase() ?? word);
      const letter = key.name === "text" ? key.text.toLowerCase() : "";
      clearTimeout(timer);
      candidate = undefined;
      lastKeyAt = performance.now();
      if (entered) {
        accept(entered);
      } else if (
        !pending &&
        answers.includes(letter) &&
        quiet >= (isTyping ? QUIET_AFTER_TYPING_MS : QUIET_BEFORE_MS)
      ) {
        candidate = key;
        timer = setTimeout(() => accept(letter), "yn".includes(letter) ? QUIET_AFTER_MS : QUIET_AFTER_LASTING_MS);
      } else {
        for (const typed of pending ? [pending, key] : [key]) divert(typed);
      }
    }

    function view(): Frame {
      const row = prompt + (candidate ? `[${candidate.text}]` : "");
      return { rows: [row, ...(ui.draft.text ? [note] : [])], cursor: { row: 0, column: Bun.stringWidth(row) } };
    }
    return { view, press };
  });
}

/**
 * Reads a line apart from the draft. If the prompt is unexpected, a draft keeps the keys until it is sent or cleared.
 */
export async function readLine(
  ui: TerminalUi,
  prompt: string,
  signal: AbortSignal,
  when: "expected" | "unexpected" = "unexpected",
): Promise<string | undefined> {
  const editor = new LineEditor();
  const isDrafting = (): boolean => when === "unexpected" && ui.draft.text !== "";
  const note = ui.colors.yellow("To answer, first send or clear your draft.");
  const line = await showDialog<string>(ui, signal, (settle) => ({
    view: () => (isDrafting() ? { rows: [note] } : ui.renderEditor(editor, prompt)),
    press(key) {
      if (isDrafting()) return ui.type(key);
      const outcome = editor.press(key);
      if (outcome === "submit") settle(editor.text.trim());
      else if (key.name === "ctrl+c" && editor.text) editor.set("");
      else if (key.name === "escape" || key.name === "ctrl+c") ui.activity?.interrupt();
    },
  }));
  if (line === undefined && editor.text) ui.restoreDraft([editor.text]);
  return line;
}
