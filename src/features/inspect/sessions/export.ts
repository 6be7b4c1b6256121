import type { Event } from "../../../core/events.ts";
import { formatTime } from "../../../core/format.ts";
import { getText } from "../../../core/message.ts";
import type { SessionRow } from "../../../store/log.ts";

export interface Exported extends SessionRow {
  events: Event[];
}

/** The whole conversation, whatever compaction has since taken out of the model's sight. */
export function toMarkdown({ id, title, folder, created_at, events }: Exported): string {
  const heading = [`# ${title || id}`, `Session \`${id}\` in \`${folder}\`, begun ${formatTime(created_at)}.`];
  return [...heading, ...events.flatMap(blocksOf)].filter(Boolean).join("\n\n");
}

function blocksOf(event: Event): string[] {
  switch (event.type) {
    case "user.prompted":
      return ["## You", getText(event.data), "## bmo"];
    case "model.interrupted":
      return [event.data.text];
    case "model.replied":
      return event.data.message.content.flatMap((part) => {
        if (part.type === "tool_call") return [fenced(`${part.name} ${part.arguments}`)];
        return part.type === "text" ? [part.text] : [];
      });
    case "call.finished":
      return [event.data.isError ? "Failed:" : "Result:", fenced(getText(event.data))];
    case "run.ended":
      return event.data.error ? [`*${event.data.status}*`, fenced(event.data.error)] : [];
    default:
      return [];
  }
}

/** With a fence longer than any run of backticks inside, so that the text stays text. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}
