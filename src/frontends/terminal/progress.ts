// This file formats a run's events as lines of progress, for `bmo run`, the REPL and the MCP server.
import { describeCompaction } from "../../api/index.ts";
import type { ApprovalRequest, Delta, Event, Events } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { getText } from "../../core/message.ts";
import { type Channel, type Colors, getColors, toPrintable, toVisibleLine } from "./output.ts";

const WIDTH = 160;

/** Formats the line that tells a person about an event. Most events have none. */
export function formatProgress(event: Event | Delta, channel: Channel): string | undefined {
  const colors = (): Colors => getColors(channel);
  switch (event.type) {
    case "call.started":
      return formatCallLine(event.data, colors());
    case "check.started":
      return formatCallLine({ tool: "check", subject: event.data.command }, colors());
    case "child.started":
      return colors().dim(`  ${event.data.child} began: ${toFirstLine(shorten(event.data.task, 60))}`);
    case "delta.child":
      return colors().dim(`  ${event.data.child} ${toFirstLine(`${event.data.tool} ${event.data.subject}`)}`);
    case "child.ended": {
      const { child, status, error } = event.data;
      const style = status === "completed" ? colors().dim : colors().yellow;
      return style(`  ${child} ${status}${error ? `: ${toFirstLine(error)}` : ""}`);
    }
    case "call.finished":
      return event.data.isError ? colors().red(`  ${toFirstLine(splitFailure(event.data).summary)}`) : undefined;
    case "model.retried": {
      const { reason, delayMs } = event.data;
      const next = delayMs > 0 ? ` Retrying in ${Math.ceil(delayMs / 1000)} s.` : "";
      return colors().yellow(`${toPrintable(shorten(reason, 3 * WIDTH)).replace(/\.?$/, ".")}${next}`);
    }
    case "context.compacted":
      return colors().yellow(describeCompaction(event.data));
    case "warning.raised":
      return `${colors().yellow("warning:")} ${toPrintable(event.data.text)}`;
    case "notice.given":
      return toPrintable(event.data.text);
    default:
      return undefined;
  }
}

export function formatCallLine({ tool, subject }: { tool: string; subject: string }, colors: Colors): string {
  return `${colors.cyan(`• ${toFirstLine(tool)}`)} ${toFirstLine(subject)}`.trimEnd();
}

/** Splits a failed command's result into its output and its status. Any other error leads with its cause. */
export function splitFailure(result: Events["call.finished"]): { output: string; summary: string } {
  const whole = getText(result);
  const status = result.details?.status;
  if (!status) return { output: "", summary: whole };
  return { output: whole.slice(0, Math.max(0, whole.lastIndexOf(`[${status}]`))), summary: status };
}

function toFirstLine(text: string): string {
  const [first = "", ...more] = text.trim().split("\n", 2);
  return toPrintable(shorten(first, WIDTH)).replaceAll("\t", " ") + (more.length > 0 ? " …" : "");
}

/** Lists the diffs in a request for approval. Where it is for several actions, each diff stands under its own. */
export function listRequestDiffs(parts: ApprovalRequest["parts"]): string[] {
  return parts.flatMap(({ effect, action }) => {
    if (effect.kind !== "write" || !effect.diff) return [];
    return parts.length > 1 ? `${toVisibleLine(action)}\n${effect.diff}` : effect.diff;
  });
}

export function colorDiff(diff: string, colors: Colors): string {
  const styles: Record<string, Colors["red"]> = { "+": colors.green, "-": colors.red, "@": colors.dim };
  const paint = (line: string): string => styles[line.charAt(0)]?.(line) ?? line;
  return toPrintable(diff).trimEnd().split("\n").map(paint).join("\n");
}
