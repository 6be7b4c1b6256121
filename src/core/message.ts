// The messages of a conversation, in a form that belongs to no provider.
export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export interface Text {
  type: "text";
  text: string;
}

export interface Image {
  type: "image";
  mediaType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  base64: string;
}

export interface Reasoning {
  type: "reasoning";
  text: string;
  /** The provider needs this, such as a signature, to accept the part back. Only its origin ever gets it. */
  replay?: Json;
  /** The provider accepts it back only after exactly what preceded it, as Claude does. */
  boundToPrefix?: boolean;
}

export interface ToolCall {
  type: "tool_call";
  /** The id is unique in the session, and in a form that every provider accepts. */
  id: string;
  name: string;
  /** The arguments are exactly as the model wrote them, which may not be valid JSON. */
  arguments: string;
}

export type Content = Text | Image;

export interface UserMessage {
  role: "user";
  /** This is set where bmo is speaking, and not the user. An `archive` stands for prompts that were set aside. */
  from?: "note" | "briefing" | "summary" | "archive";
  content: Content[];
}

export interface AssistantMessage {
  role: "assistant";
  /** This `provider/model` wrote the message. */
  origin: string;
  content: (Text | Reasoning | ToolCall)[];
}

/** Says what sort of work a tool does, so that no code needs a list of tools' names. */
export type ToolKind = "read" | "search" | "edit" | "execute" | "kill" | "fetch" | "think" | "ask";

/** Holds what code needs to know about a call's result. The text of a result is only for the model and for people. */
export interface ResultDetails {
  /** The command exited with this code. It is absent if the command was killed or is still running. */
  exitCode?: number;
  /** These programs failed, though `exitCode` does not show it. */
  failures?: { command: string; exitCode: number }[];
  /** A closed pipe ended a program early, so `exitCode` does not show that the command passed. */
  isCutShort?: boolean;
  /** This line tells how the command stands. The text has it in brackets, after the command's output. */
  status?: string;
  /** Policy, a hook or the user refused the call. */
  isRefusal?: boolean;
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  content: Content[];
  isError: boolean;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export function text(value: string): Text {
  return { type: "text", text: value };
}

export function getText(message: Pick<Message, "content">): string {
  return message.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export function getToolCalls(message: AssistantMessage): ToolCall[] {
  return message.content.filter((part) => part.type === "tool_call");
}

/** This is about a million tokens, which is more than any model's window takes. */
export const MAX_PROMPT_BYTES: number = 4 * 1024 * 1024;
