// This file splits a scripted answer into the fragments that every wire streams.

import type { Answer } from "./types.ts";

/** One part of an answer, split as it will be streamed. */
export interface Piece {
  kind: "thinking" | "text" | "call";
  fragments: string[];
  /** This is false for the piece in which a fault strikes. */
  complete: boolean;
  id?: string;
  name?: string;
}

const SHORTEST_FRAGMENT = 7;
const MOST_FRAGMENTS = 200;

export function piecesOf({ thinking, text, calls = [], fault }: Answer, idPrefix: string): Piece[] {
  const pieces: Piece[] = [];
  if (thinking !== undefined) pieces.push(piece("thinking", thinking));
  if (text) pieces.push(piece("text", text));
  for (const { name, args, id = idPrefix + crypto.randomUUID().slice(-12) } of calls) {
    pieces.push({ ...piece("call", typeof args === "string" ? args : JSON.stringify(args)), id, name });
  }
  const last = pieces.at(-1);
  if (fault && last) {
    last.fragments = last.fragments.slice(0, Math.ceil(last.fragments.length / 2));
    last.complete = false;
  }
  return pieces;
}

function piece(kind: Piece["kind"], content: string): Piece {
  const size = Math.max(SHORTEST_FRAGMENT, Math.ceil(content.length / MOST_FRAGMENTS));
  return { kind, fragments: content.match(new RegExp(`.{1,${size}}`, "gsu")) ?? [], complete: true };
}
