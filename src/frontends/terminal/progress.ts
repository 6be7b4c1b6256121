import { describeCompaction } from "../../api/index.ts";
import type { Delta, Event, Events } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { getText } from "../../core/message.ts";
import type { Channel } from "./output.ts";
import { type Colors, colorsFor, printable } from "./text.ts";

const WIDTH = 160;

/** The line that tells a person about an event, if it deserves one. */
export function progressLine(event: Event | Delta, channel: Channel): string | undefined {
  const colors = (): Colors => colorsFor(channel);
  switch (event.type) {
    case "call.started":
      return callLine(event.data, colors());
    case "check.started":
      return callLine({ tool: "check", subject: event.data.command }, colors());
    case "child.started":
      return colors().dim(`  ${event.data.child} began: ${oneLine(shorten(event.data.task, 60))}`);
    case "delta.child":
      return colors().dim(`  ${event.data.child} ${oneLine(`${event.data.tool} ${event.data.subject}`)}`);
    case "child.ended": {
      const { child, status, error } = event.data;
      const ink = status === "completed" ? colors().dim : colors().yellow;
      return ink(`  ${child} ${status}${error ? `: ${oneLine(error)}` : ""}`);
    }
    case "call.finished":
      return event.data.isError ? colors().red(`  ${oneLine(splitFailure(event.data).gist)}`) : undefined;
    case "model.retried": {
      const { reason, delayMs } = event.data;
      const next = delayMs > 0 ? ` Retrying in ${Math.ceil(delayMs / 1000)} s.` : "";
      return colors().yellow(`${printable(shorten(reason, 3 * WIDTH)).replace(/\.?$/, ".")}${next}`);
    }
    case "context.compacted":
      return colors().yellow(describeCompaction(event.data));
    case "warning.raised":
      return `${colors().yellow("warning:")} ${printable(event.data.text)}`;
    case "notice.given":
      return printable(event.data.text);
    default:
      return undefined;
  }
}

export function callLine({ tool, subject }: { tool: string; subject: string }, colors: Colors): string {
  return `${colors.cyan(`• ${oneLine(tool)}`)} ${oneLine(subject)}`.trimEnd();
}

/** Splits a failed command's result into its output and its status. Any other error leads with its cause. */
export function splitFailure(result: Events["call.finished"]): { output: string; gist: string } {
  const whole = getText(result);
  const status = result.details?.status;
  if (!status) return { output: "", gist: whole };
  return { output: whole.slice(0, Math.max(0, whole.lastIndexOf(`[${status}]`))), gist: status };
}

function oneLine(text: string): string {
  const [first = "", ...more] = text.trim().split("\n", 2);
  return printable(shorten(first, WIDTH)).replaceAll("\t", " ") + (more.length > 0 ? " …" : "");
}

export function colorDiff(diff: string, colors: Colors): string {
  const inks: Record<string, Colors["red"]> = { "+": colors.green, "-": colors.red, "@": colors.dim };
  const paint = (line: string): string => inks[line.charAt(0)]?.(line) ?? line;
  return printable(diff).trimEnd().split("\n").map(paint).join("\n");
}
