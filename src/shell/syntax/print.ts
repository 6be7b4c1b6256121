import type {
  Assignment,
  Case,
  CompoundList,
  Function as FunctionNode,
  HereDoc,
  If,
  Redirection,
  Statement,
  TestExpression,
  Word,
  WordPart,
} from "unbash";
import { untilNul } from "../text/bytes.ts";
import { decodeEscapes } from "../text/escapes.ts";
import { singleQuote } from "../text/quoting.ts";
import { loopHeadOf } from "./source.ts";

export type Printable = Statement["command"] | CompoundList;

const INDENT = "    ";

/** A command laid out as bash shows it in `declare -f`, `jobs` and `$BASH_COMMAND`. */
export function printCommand(node: Printable): string {
  const printer = new Printer();
  return printer.command(node, "") + printer.documents();
}

export function printFunction(node: FunctionNode): string {
  const printer = new Printer();
  return printer.definition(node, "") + printer.documents();
}

export function printAssignment(node: Assignment): string {
  if (node.value.type === "Word") return node.text.slice(0, node.value.pos - node.pos) + printWord(node.value);
  return `${node.text.slice(0, node.value.pos - node.pos)}(${words(node.value.elements)})`;
}

/** The first line of a loop or `case`. */
export function printHead(node: Printable): string {
  if (node.type === "For") return `for ${node.name.text} in ${node.wordlist ? words(node.wordlist) : '"$@"'}`;
  if (node.type === "Case") return `case ${node.word.text} in `;
  if (node.type !== "ArithmeticFor") return printCommand(node);
  const clauses = loopHeadOf(node).map((clause) => clause || "1");
  return `for ((${clauses.join("; ")}))`;
}

function words(list: readonly Word[], separator = " "): string {
  return list.map(printWord).join(separator);
}

/** Bash keeps `$'...'` decoded and `$(...)` parsed, and prints them from that. */
function printWord({ text, parts }: Word): string {
  return parts && /\$['"]|[$<>]\(/.test(text) ? parts.map(printPart).join("") : text;
}

function printPart(part: WordPart): string {
  if (part.type === "AnsiCQuoted")
    return singleQuote(untilNul(decodeEscapes(part.text.slice(2, -1), "ansi", true).text));
  if (part.type === "DoubleQuoted" || part.type === "LocaleString") return `"${part.parts.map(printPart).join("")}"`;
  if (part.type !== "CommandExpansion" && part.type !== "ProcessSubstitution") return part.text;
  if (!part.script || part.script.errors?.length || !/^[$<>]\([^\n]*$/.test(part.text)) return part.text;
  const commands = part.script.commands.map(
    ({ command, background }) => printCommand(command) + (background ? " &" : ";"),
  );
  return `${part.text[0]}(${commands.join(" ").replace(/;$/, "").replace(/^\(/, " (")})`;
}

function printTest(node: TestExpression): string {
  switch (node.type) {
    case "TestUnary":
      return `${node.operator} ${node.operand.text}`;
    case "TestBinary":
      return `${node.left.text} ${node.operator} ${node.right.text}`;
    case "TestLogical":
      return node.operands.map(printTest).join(` ${node.operator} `);
    case "TestNot":
      return "! ".repeat(node.negations.length % 2) + printTest(node.operand);
    case "TestGroup":
      return `( ${printTest(node.expression)} )`;
  }
}

class Printer {
  /** Here-documents whose bodies go after the line being printed. */
  private readonly pending: HereDoc[] = [];
  /** Bash leaves out the next semicolon after a list that starts with a here-document. */
  private hasPrintedDocument = false;

  command(node: Printable, indent: string): string {
    switch (node.type) {
      case "Command": {
        const assignments = node.prefix.filter((item) => item.type === "Assignment");
        const items = [...assignments, ...(node.name ? [node.name] : []), ...node.args];
        const texts = items.map((item) => (item.type === "Word" ? printWord(item) : printAssignment(item)));
        return [...texts, ...this.redirections(node.redirects)].join(" ");
      }
      case "Redirected":
        return [this.command(node.command, indent), ...this.redirections(node.redirects)].join(" ");
      case "Pipeline": {
        const prefixes = node.prefixes.map((prefix) =>
          prefix.type === "Negation" ? "! " : prefix.posix ? "time -p " : "time ",
        );
        const operators = node.operators.map((operator) => (operator === "|" ? "|" : "2>&1 |"));
        return prefixes.join("") + this.joined(node.commands, operators, indent);
      }
      case "AndOr":
        return this.joined(node.commands, node.operators, indent);
      case "CompoundList":
        return this.list(node, indent);
      case "BraceGroup":
        return `{ ${this.block(node.body, indent, "")}}`;
      case "Subshell":
        return `( ${this.list(node.body, indent)}${this.documents()} )`;
      case "If":
        return this.conditional(node, indent);
      case "While":
        return `${node.kind} ${this.ended(node.clause, indent, ";")} do${this.block(node.body, indent)}done`;
      case "For":
      case "ArithmeticFor":
        return `${printHead(node)}${node.type === "For" ? ";" : ""}\n${indent}do${this.block(node.body, indent)}done`;
      case "Case":
        return this.cases(node, indent);
      case "Function":
        return `function ${this.definition(node, indent)}`;
      case "TestCommand":
        return `[[ ${printTest(node.expression)} ]]`;
      case "ArithmeticCommand":
        return `((${node.body}))`;
      default:
        return node.type.toLowerCase();
    }
  }

  definition({ name, body }: FunctionNode, indent: string): string {
    const isGroup = (body.type === "Redirected" ? body.command : body).type === "BraceGroup";
    const inner = this.command(body, isGroup ? indent : indent + INDENT);
    return `${name.text} () \n${indent}${isGroup ? inner : `{ \n${indent}${INDENT}${inner}\n${indent}}`}`;
  }

  documents(): string {
    const bodies = this.pending.splice(0).map(({ operator, body, delimiter }) => {
      return `${operator === "<<-" ? body.text.replace(/^\t+/gm, "") : body.text}${delimiter?.value}\n`;
    });
    return bodies.length > 0 ? `\n${bodies.join("")}` : "";
  }

  private joined(commands: readonly Printable[], operators: readonly string[], indent: string): string {
    const link = (index: number): string =>
      index < operators.length ? ` ${operators[index]}${this.documents()} ` : "";
    return commands.map((command, index) => this.command(command, indent) + link(index)).join("");
  }

  private list({ commands }: CompoundList, indent: string): string {
    const texts = commands.map(({ command, background }, index) => {
      const text = this.command(command, indent) + (background ? " &" : "");
      if (index === commands.length - 1) return text;
      if (background) return `${text}${this.documents()} `;
      const followsDocument = this.hasPrintedDocument;
      const documents = this.documents();
      this.hasPrintedDocument = documents !== "" && index === 0;
      return `${text}${documents || (followsDocument ? "" : ";")}\n${indent}`;
    });
    return texts.join("");
  }

  private ended(list: CompoundList, indent: string, terminator: string): string {
    return this.list(list, indent) + (this.documents() || (list.commands.at(-1)?.background ? "" : terminator));
  }

  private block(list: CompoundList, indent: string, terminator = ";"): string {
    return `\n${indent}${INDENT}${this.ended(list, indent + INDENT, terminator)}\n${indent}`;
  }

  private conditional(node: Omit<If, "type">, indent: string): string {
    const start = `if ${this.ended(node.clause, indent, ";")} then${this.block(node.then, indent)}`;
    const [next, ...elif] = node.elif;
    if (!next) return `${start}${node.else ? `else${this.block(node.else, indent)}` : ""}fi`;
    const nested = this.conditional({ ...next, elif, else: node.else }, indent + INDENT);
    return `${start}else\n${indent}${INDENT}${nested};\n${indent}fi`;
  }

  private cases(node: Case, indent: string): string {
    const inner = indent + INDENT;
    const items = node.items.map(({ pattern, body, terminator }) => {
      const commands = body.commands.length > 0 ? this.block(body, inner, "") : `\n\n${inner}`;
      return `\n${inner}${words(pattern, " | ")})${commands}${terminator ?? ";;"}`;
    });
    return `${printHead(node)}${items.join("")}\n${indent}esac`;
  }

  private redirections(nodes: readonly Redirection[]): string[] {
    return nodes.map((node) => {
      const { descriptor, operator } = node;
      const fd = descriptor?.type === "FileDescriptorVariable" ? `{${descriptor.name}}` : descriptor?.value;
      if (node.type === "HereDoc") {
        this.pending.push(node);
        return `${fd ?? ""}${operator}${node.delimiter?.quoted ? `'${node.delimiter.value}'` : node.delimiter?.text}`;
      }
      const usual = operator.startsWith("<") ? 0 : 1;
      if (operator.endsWith("&") && !/^(\d+-?|-)$/.test(node.target?.text ?? ""))
        return `${fd === usual ? "" : (fd ?? "")}${operator}${node.target?.text}`;
      if (operator.endsWith("&")) return `${fd ?? usual}${operator}${node.target?.text}`;
      return `${fd === undefined || fd === usual ? "" : fd}${operator} ${node.target?.text}`;
    });
  }
}
