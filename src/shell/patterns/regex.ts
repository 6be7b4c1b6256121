// This file parses and matches POSIX extended regular expressions, for `[[ =~ ]]`.
import { memoizeByText } from "../syntax/words.ts";
import { changeCase, characterAt, measureCharacter } from "../text/bytes.ts";
import { type CharacterTest, createClassTest, createLiteralTest, type MatchOptions, parseBracket } from "./glob.ts";

const MAX_STATES = 50_000;
const MAX_BACKTRACKING_STEPS = 5_000_000;

type NfaState =
  | { kind: "one"; test: CharacterTest; next: NfaState }
  | { kind: "assert"; holds: Assertion; next: NfaState }
  | { kind: "mark"; slot: number; next: NfaState }
  | { kind: "reference"; number: number; next: NfaState }
  | { kind: "fork"; choices: NfaState[] }
  | { kind: "match" };

/** `marks` holds the start and the end of each group. */
interface Thread {
  state: NfaState;
  marks: number[];
}

const compileCached = memoizeByText((key: string): { start: NfaState; groups: number; hasBackReferences: boolean } => {
  const parser = new RegexParser(key.slice(2), { utf8: key[0] === "1", ignoreCase: key[1] === "1" });
  const tree = parser.parseGroup();
  return {
    start: compileNode(tree, { kind: "match" }, { states: 0 }),
    groups: parser.groups,
    hasBackReferences: parser.hasBackReferences,
  };
});

const MAX_GROUP_DEPTH = 100;

type Assertion = (subject: string, offset: number) => boolean;

type RegexNode =
  | { kind: "one"; test: CharacterTest }
  | { kind: "assert"; holds: Assertion }
  | { kind: "reference"; number: number }
  | { kind: "group"; number: number; alternatives: RegexNode[][] }
  | { kind: "repeat"; body: RegexNode; least: number; most: number };

export class RegexError extends Error {}

const isWordAt = (subject: string, offset: number): boolean => /[\w\x80-\xff]/.test(subject.charAt(offset));
const atStart: Assertion = (_subject, offset) => offset === 0;
const atEnd: Assertion = (subject, offset) => offset === subject.length;

/** These are GNU's additions, which scripts written for Linux rely on. */
const ESCAPED_ASSERTIONS: Record<string, Assertion> = {
  b: (subject, offset) => isWordAt(subject, offset - 1) !== isWordAt(subject, offset),
  B: (subject, offset) => isWordAt(subject, offset - 1) === isWordAt(subject, offset),
  "<": (subject, offset) => !isWordAt(subject, offset - 1) && isWordAt(subject, offset),
  ">": (subject, offset) => isWordAt(subject, offset - 1) && !isWordAt(subject, offset),
  "`": atStart,
  "'": atEnd,
};
const ESCAPED_CLASSES: Record<string, string> = { w: "word", s: "space" };

/**
 * Returns the leftmost, longest match and its groups. JavaScript's own engine would take the first alternative that
 * fits.
 */
export function matchRegex(pattern: string, subject: string, { utf8, ignoreCase }: MatchOptions): string[] | undefined {
  const { start, groups, hasBackReferences } = compileCached(`${Number(utf8)}${Number(ignoreCase)}${pattern}`);
  const marks = hasBackReferences
    ? matchByBacktracking(start, subject, { utf8, ignoreCase })
    : matchByNfa(start, subject, utf8);
  return marks && Array.from({ length: groups }, (_, group) => getCapture(subject, marks, group));
}

function getCapture(subject: string, marks: number[], group: number): string {
  return subject.slice(marks[2 * group] ?? 0, marks[2 * group + 1] ?? 0);
}

/** Back-references need the ways through the expression tried one by one, so their number is bounded. */
function matchByBacktracking(
  start: NfaState,
  subject: string,
  { utf8, ignoreCase }: MatchOptions,
): number[] | undefined {
  const fold = (text: string): string => (ignoreCase ? changeCase(text, "lower", utf8) : text);
  let best: number[] | undefined;
  let steps = 0;
  for (let from = 0; from <= subject.length && !best; from += measureCharacter(subject, from, utf8)) {
    const stack = [{ state: start, marks: [] as number[], offset: from }];
    for (let way = stack.pop(); way; way = stack.pop()) {
      const { offset } = way;
      for (const { state, marks } of followEmptyTransitions([way], subject, offset).reverse()) {
        if (++steps > MAX_BACKTRACKING_STEPS) throw new RegexError("its back-references take too long to match");
        if (state.kind === "match" && offset > (best?.[1] ?? -1)) best = marks;
        if (state.kind !== "one" && state.kind !== "reference") continue;
        const text =
          state.kind === "one" ? characterAt(subject, offset, utf8) : getCapture(subject, marks, state.number);
        const fits =
          state.kind === "one"
            ? text !== "" && state.test(text)
            : marks[2 * state.number + 1] !== undefined &&
              fold(subject.slice(offset, offset + text.length)) === fold(text);
        if (fits) stack.push({ state: state.next, marks, offset: offset + text.length });
      }
    }
  }
  return best;
}

/** Follows all ways through the expression at once, so the time is linear in the subject. */
function matchByNfa(start: NfaState, subject: string, utf8: boolean): number[] | undefined {
  let best: number[] | undefined;
  let threads: Thread[] = [];
  for (let offset = 0; offset <= subject.length && (!best || threads.length > 0); ) {
    if (!best) threads.push({ state: start, marks: [] });
    const character = characterAt(subject, offset, utf8);
    const survivors: Thread[] = [];
    for (const { state, marks } of followEmptyTransitions(threads, subject, offset)) {
      if (best && (marks[0] ?? 0) > (best[0] ?? 0)) break;
      if (state.kind === "match") best = marks;
      if (state.kind === "one" && character && state.test(character)) survivors.push({ state: state.next, marks });
    }
    threads = survivors;
    offset += character.length || 1;
  }
  return best;
}

/** Follows each thread, in order of preference, to where it needs a character. The first to reach a state keeps it. */
function followEmptyTransitions(threads: Thread[], subject: string, offset: number): Thread[] {
  const seen = new Set<NfaState>();
  const settled: Thread[] = [];
  const stack = threads.toReversed();
  for (let thread = stack.pop(); thread; thread = stack.pop()) {
    const { state, marks } = thread;
    if (seen.has(state)) continue;
    seen.add(state);
    if (state.kind === "fork") {
      for (const choice of state.choices.toReversed()) stack.push({ state: choice, marks });
    } else if (state.kind === "mark") {
      stack.push({ state: state.next, marks: Object.assign([...marks], { [state.slot]: offset }) });
    } else if (state.kind === "reference" && isEmptyGroup(marks, state.number)) {
      stack.push({ state: state.next, marks });
    } else if (state.kind !== "assert") {
      settled.push(thread);
    } else if (state.holds(subject, offset)) {
      stack.push({ state: state.next, marks });
    }
  }
  return settled;
}

function isEmptyGroup(marks: number[], group: number): boolean {
  return marks[2 * group] !== undefined && marks[2 * group] === marks[2 * group + 1];
}

function compileNode(node: RegexNode, next: NfaState, budget: { states: number }): NfaState {
  if (++budget.states > MAX_STATES) throw new RegexError("it is too large");
  if (node.kind === "one" || node.kind === "assert" || node.kind === "reference") return { ...node, next };
  if (node.kind === "group") {
    const close: NfaState = { kind: "mark", slot: 2 * node.number + 1, next };
    const choices = node.alternatives.map((nodes) =>
      nodes.reduceRight<NfaState>((after, one) => compileNode(one, after, budget), close),
    );
    return { kind: "mark", slot: 2 * node.number, next: { kind: "fork", choices } };
  }
  let state = next;
  if (node.most === Number.POSITIVE_INFINITY) {
    state = { kind: "fork", choices: [] };
    state.choices.push(compileNode(node.body, state, budget), next);
  } else {
    for (let count = node.least; count < node.most; count++) {
      state = { kind: "fork", choices: [compileNode(node.body, state, budget), next] };
    }
  }
  for (let count = 0; count < node.least; count++) state = compileNode(node.body, state, budget);
  return state;
}

/** Reads a POSIX extended regular expression as group 0. */
class RegexParser {
  groups = 0;
  hasBackReferences = false;
  private readonly closed = new Set<number>();
  private position = 0;

  constructor(
    private readonly pattern: string,
    private readonly matching: MatchOptions,
  ) {}

  parseGroup(depth = 0): RegexNode {
    if (depth > MAX_GROUP_DEPTH) throw new RegexError("it is nested too deeply");
    const number = this.groups++;
    const alternatives = [this.parseBranch(depth)];
    while (this.pattern[this.position++] === "|") alternatives.push(this.parseBranch(depth));
    if (depth > 0 && this.position > this.pattern.length) throw new RegexError("a ( is not closed");
    this.closed.add(number);
    return { kind: "group", number, alternatives };
  }

  private parseBranch(depth: number): RegexNode[] {
    const nodes: RegexNode[] = [];
    for (;;) {
      const sign = this.pattern[this.position];
      if (sign === undefined || sign === "|" || (sign === ")" && depth > 0)) return nodes;
      nodes.push("*+?{".includes(sign) ? this.parseRepeat(nodes.pop()) : this.parseAtom(depth));
    }
  }

  private parseRepeat(body: RegexNode | undefined): RegexNode {
    const found = /^(?:[*+?]|\{(?!\})(\d*)(,?)(\d*)\})/.exec(this.pattern.slice(this.position));
    if (!found || !body || body.kind === "assert") throw new RegexError("a repetition is misplaced");
    const [sign, from, comma, to] = found;
    this.position += sign.length;
    const least = from === undefined ? Number(sign === "+") : Number(from);
    const isOpenEnded = from === undefined ? sign !== "?" : comma && !to;
    const most = isOpenEnded ? Number.POSITIVE_INFINITY : Number(to || from || 1);
    if (most < least) throw new RegexError("a repetition counts backwards");
    return { kind: "repeat", body, least, most };
  }

  private parseAtom(depth: number): RegexNode {
    const character = this.take();
    if (character === "(") return this.parseGroup(depth + 1);
    if (character === ".") return { kind: "one", test: () => true };
    if (character === "^" || character === "$") return { kind: "assert", holds: character === "^" ? atStart : atEnd };
    if (character === "\\") return this.parseEscape(this.take());
    if (character !== "[") return { kind: "one", test: createLiteralTest(character, this.matching) };
    const bracket = parseBracket(this.pattern, this.position - 1, "regex", this.matching);
    if (!bracket || bracket.isMalformed) throw new RegexError("a [...] is not valid");
    this.position = bracket.end;
    return { kind: "one", test: bracket.test };
  }

  private parseEscape(character: string): RegexNode {
    if (character === "") throw new RegexError("it ends with a backslash");
    if (/[1-9]/.test(character)) return this.parseBackReference(Number(character));
    const holds = ESCAPED_ASSERTIONS[character];
    if (holds) return { kind: "assert", holds };
    const isMember = createClassTest(ESCAPED_CLASSES[character.toLowerCase()] ?? "");
    if (!isMember) return { kind: "one", test: createLiteralTest(character, this.matching) };
    return { kind: "one", test: (candidate) => isMember(candidate) === character >= "a" };
  }

  private parseBackReference(number: number): RegexNode {
    if (!this.closed.has(number)) throw new RegexError("a back-reference names no group before it");
    this.hasBackReferences = true;
    return { kind: "reference", number };
  }

  private take(): string {
    const character = characterAt(this.pattern, this.position, this.matching.utf8);
    this.position += character.length;
    return character;
  }
}
