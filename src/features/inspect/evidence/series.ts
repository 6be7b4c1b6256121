// Pages through a long list of entries, such as the audit's, without reading a session's whole log.
import type { Event, Events, EventType, Session, View } from "../../../core/events.ts";

const ENTRIES_BETWEEN_MARKS = 50;

/** These make the entries for each type of event. Entries depend on no other event, so reading can begin anywhere. */
export type EntryMakers<Entry> = { [T in EventType]?: (data: Events[T], folder: string) => Entry[] };

/** A mark is a place to begin reading, with the count and the latest time of the entries before it. */
interface Mark {
  afterSeq: number;
  count: number;
  latest: number;
}

export interface NumberedEntry<Entry> {
  /** Entries are numbered from 1. */
  number: number;
  entry: Entry;
  event: Event;
}

/** A series is made from a session's events. Its fold keeps only marks, and each page is read afresh. */
export interface Series<Entry> {
  total(session: Session): number;
  from(session: Session, number: number): Generator<NumberedEntry<Entry>>;
  since(session: Session, time: number): IteratorObject<NumberedEntry<Entry>>;
}

export function createSeries<Entry>(name: string, makers: EntryMakers<Entry>): Series<Entry> {
  const types = Object.keys(makers) as EventType[];
  const makeEntries = (event: Event, folder: string): Entry[] =>
    (makers[event.type] as (data: unknown, folder: string) => Entry[])(event.data, folder);

  function index({ marks, end }: { marks: Mark[]; end: Mark }, _: unknown, event: Event): void {
    const { length } = makeEntries(event, "/");
    if (length === 0) return;
    const isDue = end.count - (marks.at(-1)?.count ?? Number.NEGATIVE_INFINITY) >= ENTRIES_BETWEEN_MARKS;
    if (isDue) marks.push({ ...end, afterSeq: event.seq - 1 });
    Object.assign(end, { afterSeq: event.seq, count: end.count + length, latest: Math.max(end.latest, event.time) });
  }

  const view: View<{ marks: Mark[]; end: Mark }> = {
    name,
    initial: () => ({ marks: [], end: { afterSeq: 0, count: 0, latest: 0 } }),
    on: Object.fromEntries(types.map((type) => [type, index])),
  };

  /** Reads from the last mark that has nothing of interest before it. */
  function* read(session: Session, canSkip: (mark: Mark) => boolean): Generator<NumberedEntry<Entry>> {
    const { marks, end } = session.fold(view);
    const start = canSkip(end) ? undefined : (marks.findLast(canSkip) ?? marks[0]);
    if (!start) return;
    let number = start.count;
    for (const event of session.read(types, start.afterSeq)) {
      for (const entry of makeEntries(event, session.folder)) yield { number: ++number, entry, event };
      if (number >= end.count) return;
    }
  }

  return {
    total: (session) => session.fold(view).end.count,
    *from(session, first) {
      yield* read(session, (mark) => mark.count < first).filter(({ number }) => number >= first);
    },
    since: (session, time) => read(session, (mark) => mark.latest < time).filter(({ event }) => event.time >= time),
  };
}
