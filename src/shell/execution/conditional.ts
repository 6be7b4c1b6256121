import type { TestBinaryExpression, TestCommand, TestExpression, TestUnaryExpression } from "unbash";
import { evaluate } from "../arithmetic/evaluate.ts";
import { joinPieces, type Piece, patternOf } from "../expansion/pieces.ts";
import { expandPieces, expandString } from "../expansion/words.ts";
import { matchRegex } from "../patterns/regex.ts";
import { RegexError } from "../patterns/regex-parse.ts";
import { IndexedArray } from "../state/arrays.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { parseTest } from "../syntax/words.ts";
import { characters } from "../text/bytes.ts";
import { matchesPattern } from "./branches.ts";
import { failureOf } from "./commands.ts";
import { binaryTest, NUMBER_TESTS, unaryTest } from "./predicates.ts";
import { trace } from "./trace.ts";
import { beforeCommand } from "./traps.ts";

/** `[[ ... ]]`. */
export async function runConditional(shell: ShellState, node: TestCommand): Promise<number> {
  await beforeCommand(shell, node);
  return statusOf(shell, node.expression);
}

/** `sign` is the `! ` to show in a trace. */
async function statusOf(shell: ShellState, node: TestExpression, sign = ""): Promise<number> {
  switch (node.type) {
    case "TestGroup":
      return statusOf(shell, node.expression);
    case "TestNot":
      if (node.negations.length % 2 === 0) return statusOf(shell, node.operand);
      return Number((await statusOf(shell, node.operand, "! ")) === 0);
    case "TestLogical": {
      let status = 0;
      for (const operand of node.operands) {
        status = await statusOf(shell, operand);
        if ((status === 0) === (node.operator === "||")) break;
      }
      return status;
    }
    case "TestUnary": {
      if (isNegatedGroup(shell, node)) return statusOf(shell, negatedGroup(node.operand.text));
      // A subscript is expanded once, by the test, whatever characters the key holds.
      const element = node.operator === "-v" ? /^("?)(\w+\[.*\])\1$/s.exec(node.operand.text)?.[2] : undefined;
      const operand = element ?? (await expandString(shell, node.operand));
      await trace(shell, () => `[[ ${sign}${node.operator} ${operand || "''"} ]]`);
      return Number(!(await unaryTest(shell, node.operator, operand)));
    }
    case "TestBinary":
      return compare(shell, node, sign);
  }
}

/** unbash reads `!(a == b)` as a word, which it is only under `extglob`. */
function isNegatedGroup(shell: ShellState, { pos, operand }: TestUnaryExpression): boolean {
  return pos === operand.pos && operand.text.startsWith("!(") && !shell.options.has("extglob");
}

function negatedGroup(text: string): TestExpression {
  const expression = parseTest(`! ${text.slice(1)}`);
  if (!expression) throw new ShellError(`syntax error in conditional expression: ${text}`, "shell", 2);
  return expression;
}

async function compare(shell: ShellState, node: TestBinaryExpression, sign: string): Promise<number> {
  const { operator } = node;
  const isPattern = /^(==?|!=)$/.test(operator);
  const left = await expandString(shell, node.left);
  const pieces = await expandPieces(shell, node.right);
  const right = (operator === "=~" ? regexOf : isPattern ? patternOf : joinPieces)(pieces);
  const shown = ({ kind, text }: Piece): string =>
    kind === "quoted"
      ? characters(text, shell.utf8)
          .map((one) => `\\${one}`)
          .join("")
      : text;
  await trace(
    shell,
    () => `[[ ${sign}${left || "''"} ${operator} ${(isPattern ? pieces.map(shown).join("") : right) || "''"} ]]`,
  );
  if (operator === "=~") return search(shell, left, right);
  if (isPattern) return Number(matchesPattern(shell, left, right, true) === (operator === "!="));
  const numberTest = NUMBER_TESTS.get(operator);
  if (!numberTest) return Number(!binaryTest(shell, left, operator, right));
  try {
    return Number(!numberTest(await evaluate(shell, left), await evaluate(shell, right)));
  } catch (error) {
    return failureOf(shell, "[[", error);
  }
}

/** Quoted text stands for itself. Inside `[...]` it does so without a backslash, which would be a member. */
function regexOf(pieces: Piece[]): string {
  let regex = "";
  for (const { kind, text } of pieces) {
    const isInBracket = regex.replace(/\\.|\[\^?\]?(?:\[:\w+:\]|(?!\[:)[^\]])*\]/gs, "").includes("[");
    regex += kind === "quoted" && !isInBracket ? text.replace(/[\\.[\]()*+?{}|^$]/g, "\\$&") : text;
  }
  return regex;
}

async function search(shell: ShellState, subject: string, regex: string): Promise<number> {
  try {
    const groups = matchRegex(regex, subject, { utf8: shell.utf8, ignoreCase: shell.options.has("nocasematch") });
    shell.variables.define("BASH_REMATCH", { value: IndexedArray.of(groups ?? []), attributes: "a" });
    return groups ? 0 : 1;
  } catch (error) {
    if (!(error instanceof RegexError)) throw error;
    await shell.warn(`[[: invalid regular expression \`${regex}': ${error.message}`);
    return 2;
  }
}
