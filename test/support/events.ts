import type { Event, EventType } from "../../src/core/events.ts";
import { createMask } from "../../src/core/mask.ts";
import { Log } from "../../src/store/log.ts";
import type { User } from "./bmo.ts";

/** The data of each event of one type in the user's latest session, read from the real database. */
export function logged<Type extends EventType>(user: Pick<User, "data" | "cwd">, type: Type): Event<Type>["data"][] {
  const log = new Log(user.data, createMask([]));
  try {
    const view = { initial: () => [], on: { [type]: (all: unknown[], data: unknown) => all.push(data) } };
    return [...(log.latest(user.cwd)?.fold(view) ?? [])];
  } finally {
    log.close();
  }
}
