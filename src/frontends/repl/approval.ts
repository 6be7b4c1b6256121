import { formatActions, listChoices } from "../../api/index.ts";
import type { ApprovalAnswer, ApprovalRequest, Question } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { colorDiff } from "../terminal/progress.ts";
import { type Colors, printable, visible, visibleLine } from "../terminal/text.ts";
import type { Desk } from "./desk.ts";
import { readKey, readLine } from "./dialogs.ts";

type Choice = ApprovalAnswer["choice"];

const KEYS: Record<Choice, string> = { once: "y", session: "s", project: "a", all_edits: "e", no: "n" };
const CHOSEN: Record<Choice, string> = {
  once: "yes, once",
  session: "for this session",
  project: "always for this project",
  all_edits: "all workspace edits this session",
  no: "no",
};

/** Undefined if the turn ended first. */
export async function askApproval(
  desk: Desk,
  question: ApprovalRequest,
  signal: AbortSignal,
): Promise<ApprovalAnswer | undefined> {
  const { screen, colors } = desk;
  const options = optionsFor(question);
  const menu = [...options].map(([key, { label }]) => `  ${colors.bold(key)}  ${visibleLine(label)}`);
  screen.print([...describe(question, colors, screen.columns), ...menu].join("\n"));
  desk.callUser();

  const prompt = `${colors.bold("Allow?")} `;
  const key = await readKey(desk, prompt, [...options.keys()], signal);
  const choice = options.get(key ?? "")?.choice;
  if (!choice) return undefined;
  screen.print(`${prompt}${key}`);
  if (choice !== "no") return { choice };
  const reason = await readLine(desk, "Say why, or Enter: ", signal, "expected");
  if (reason) screen.print(`  ${printable(reason)}`);
  return { choice, reason: reason || undefined };
}

/** The user's answer in words, with an option's number standing for that option. */
export async function askInquiry(
  desk: Desk,
  { text, options, asker }: Question,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { screen, colors } = desk;
  const menu = options.map((option, index) => `  ${colors.bold(String(index + 1))}  ${visibleLine(option)}`);
  const how = options.length > 0 ? "Type a number or your own answer." : "Type your answer.";
  const question = Bun.wrapAnsi(printable(asker ? `From ${asker}: ${text}` : text), screen.columns - 1);
  screen.print(["", colors.yellow(question), ...menu, colors.dim(`${how} Enter alone skips.`)].join("\n"));
  desk.callUser();

  const prompt = `${colors.bold("Answer:")} `;
  const typed = await readLine(desk, prompt, signal);
  if (typed === undefined) return undefined;
  const answer = (/^\d+$/.test(typed) && !options.includes(typed) && options[Number(typed) - 1]) || typed;
  screen.print(prompt + printable(answer));
  return answer;
}

/** For an answer that another process gave. The question may never have been shown here. */
export function describeAnswer(
  question: ApprovalRequest | Question,
  answer: ApprovalAnswer | { text: string },
): string {
  const asked = "parts" in question ? `Allow ${formatActions(question)}?` : question.text;
  const said =
    "text" in answer ? answer.text || "(skipped)" : [CHOSEN[answer.choice], answer.reason].filter(Boolean).join(": ");
  return `Answered elsewhere: ${visibleLine(shorten(asked, 80))} ${visibleLine(said)}`;
}

/** By key. */
function optionsFor(question: ApprovalRequest): Map<string, { choice: Choice; label: string }> {
  const rule = question.remember.map((each) => each.label).join(", ");
  const labelOf = (choice: Choice): string =>
    choice === "session" || choice === "project" ? `${CHOSEN[choice]}: ${rule}` : CHOSEN[choice];
  return new Map(listChoices(question).map((choice) => [KEYS[choice], { choice, label: labelOf(choice) }]));
}

function describe({ tool, subject, parts, asker }: ApprovalRequest, colors: Colors, columns: number): string[] {
  const diffs = parts.flatMap(({ effect }) => (effect.kind === "write" && effect.diff ? [effect.diff] : []));
  // The call's own line has room for only the start of a long script.
  const isCut =
    visibleLine(subject) !== printable(subject) ||
    Bun.stringWidth(`• ${tool} ${printable(subject)}`) >= Math.min(columns, 100);
  return [
    ...(asker ? [colors.cyan(`• ${visibleLine(tool)}, by ${visibleLine(asker)}`)] : []),
    ...(isCut || asker ? [visible(subject).replace(/^/gm, colors.dim("│ "))] : []),
    ...diffs.map((diff) => colorDiff(visible(diff), colors)),
    colors.yellow(`${tool} needs approval to:`),
    ...parts.map(({ action, rule }) => `  ${visibleLine(action)} ${colors.dim(`(${visibleLine(rule)})`)}`),
    "",
  ];
}
