import type { ContentBlock, SessionUpdate } from "@agentclientprotocol/sdk";
import { describeCompaction, describeShift, readOpenPlan, readUsageStatus } from "../../api/index.ts";
import type { Delta, Event, Session } from "../../core/events.ts";
import { shorten } from "../../core/format.ts";
import { type Content, getText } from "../../core/message.ts";
import type { Editor } from "./editor.ts";
import { escaped } from "./markdown.ts";
import { planUpdate } from "./plans.ts";
import type { Thread } from "./thread.ts";
import { ToolCalls } from "./tool-calls.ts";

type Speaker = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";

/** Turns one session's events into what an editor shows. The model's reasoning is never among it. */
export class Updates {
  readonly #editor: Editor;
  readonly #log: Session;
  readonly #isReplay: boolean;
  readonly #calls: ToolCalls;
  #window: number | undefined;
  /** The plan that the editor's list shows, until todos take its place. */
  #plan: string | undefined;
  /** The last thing shown was the model's text, so that more from bmo or from another reply needs a new paragraph. */
  #prose: "none" | "streaming" | "ended" = "none";

  constructor(thread: Thread, log: Session, time: "live" | "replay") {
    this.#editor = thread.editor;
    this.#log = log;
    this.#isReplay = time === "replay";
    this.#calls = new ToolCalls(thread, log);
    this.#plan = this.#isReplay ? undefined : readOpenPlan(log)?.plan;
  }

  of(event: Event | Delta): SessionUpdate[] {
    switch (event.type) {
      case "user.prompted":
        this.#prose = "none";
        return this.#isReplay ? event.data.content.map(prompted) : [];
      case "delta.text":
        return this.#written(event.data.text);
      case "model.interrupted":
        return this.#isReplay ? this.#written(event.data.text) : [];
      case "model.replied": {
        this.#calls.expect(event.data.message);
        const updates = this.#isReplay ? this.#written(getText(event.data.message)) : this.#usage();
        this.#endProse();
        return updates;
      }
      case "model.retried":
        this.#endProse();
        return this.#progress(`${event.data.reason.replace(/\.?$/, ".")} Trying again.`);
      case "context.checked":
        this.#window = event.data.window;
        return [];
      case "context.compacted":
        return this.#isReplay ? [] : [...this.#progress(describeCompaction(event.data)), ...this.#usage()];
      case "check.started":
        return this.#progress(`Checking: ${event.data.command}`);
      case "delta.child":
        return this.#progress(`${event.data.child}: ${event.data.tool} ${shorten(event.data.subject, 200)}`);
      case "child.ended":
        return this.#progress(`Sub-agent ${event.data.child} ${event.data.status}.`);
      case "a2a.handoff":
        return [said("agent_message_chunk", `[A2A handoff] ${escaped(event.data.summary)}\n\n`)];
      case "warning.raised":
        return this.#isReplay ? [] : [warning(this.#editor, event.data.text)];
      case "run.shifted":
        return this.#progress(describeShift(event.data));
      case "plan.proposed":
        this.#plan = event.data.plan;
        return [said("agent_message_chunk", `${this.#plan}\n\n`), planUpdate(this.#plan, "pending")];
      case "plan.closed":
        if (event.data.status === "rejected") return [{ sessionUpdate: "plan", entries: [] }];
        return this.#plan ? [planUpdate(this.#plan, "completed")] : [];
      case "todos.set":
        this.#plan = undefined;
        return [{ sessionUpdate: "plan", entries: event.data.todos.map((todo) => ({ ...todo, priority: "medium" })) }];
      case "call.started":
        this.#prose = "none";
        return [this.#calls.started(event.data)];
      case "delta.output":
        return this.#calls.printed(event.data);
      case "files.changed":
        this.#calls.changed(event.data);
        return [];
      case "call.finished":
        return this.#calls.finished(event.data);
      default:
        return [];
    }
  }

  /** What follows the last event of a replay. */
  ending(): SessionUpdate[] {
    return [...this.#calls.cutOff(), ...this.#usage()];
  }

  #written(text: string): SessionUpdate[] {
    if (!text) return [];
    const gap = this.#prose === "ended" ? "\n\n" : "";
    this.#prose = "streaming";
    return [said("agent_message_chunk", gap + text)];
  }

  #endProse(): void {
    if (this.#prose === "streaming") this.#prose = "ended";
  }

  #progress(text: string): SessionUpdate[] {
    return this.#isReplay ? [] : [said("agent_thought_chunk", `${escaped(text)}\n\n`)];
  }

  #usage(): SessionUpdate[] {
    const { contextShare, costUsd } = readUsageStatus(this.#log);
    const size = this.#window;
    if (!size || contextShare === null) return [];
    const cost = costUsd === null ? undefined : { amount: costUsd, currency: "USD" };
    return [{ sessionUpdate: "usage_update", used: Math.round(contextShare * size), size, cost }];
  }
}

export function said(speaker: Speaker, text: string): SessionUpdate {
  return { sessionUpdate: speaker, content: { type: "text", text } };
}

/** Without notices it goes among the answers, since editors fold thoughts away. */
export function warning({ capabilities }: Editor, text: string): SessionUpdate {
  if (capabilities.session?.notices) return { sessionUpdate: "notice", severity: "warning", title: text };
  return said("agent_message_chunk", `\n\n**Warning:** ${escaped(text)}\n\n`);
}

function prompted(part: Content, index: number): SessionUpdate {
  const content: ContentBlock =
    part.type === "text"
      ? { type: "text", text: index > 0 ? `\n\n${part.text}` : part.text }
      : { type: "image", mimeType: part.mediaType, data: part.base64 };
  return { sessionUpdate: "user_message_chunk", content };
}
