// This file turns syntax trees back into text, laid out as bash would.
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
import { truncateAtNul } from "../text/bytes.ts";
import { decodeEscapes, singleQuote } from "../text/quoting.ts";
import { getLoopClauses } from "./reader.ts";

export type Printable = Statement["command"] | CompoundList;

const INDENT = "    ";

/** Lays out a command as bash shows it in `declare -f`, `jobs` and `$BASH_COMMAND`. */
export function printCommand(node: Printable): string {
  const printer = new Printer();
  return printer.printNode(node, "") + printer.flushHereDocuments();
}

export function printFunction(node: FunctionNode): string {
  const printer = new Printer();
  return printer.printDefinition(node, "") + printer.flushHereDocuments();
}

export function printAssignment(node: Assignment): string {
  if (node.value.type === "Word") return node.text.slice(0, node.value.pos - node.pos) + printWord(node.value);
  return `${node.text.slice(0, node.value.pos - node.pos)}(${printWords(node.value.elements)})`;
}

/** Returns the first line of a loop or `case`, or the whole of any other command. */
export function printHead(node: Printable): string {
  if (node.type === "For") return `for ${node.name.text} in ${node.wordlist ? printWords(node.wordlist) : '"$@"'}`;
  if (node.type === "Case") return `case ${node.word.text} in `;
  if (node.type !== "ArithmeticFor") return printCommand(node);
  const clauses = getLoopClauses(node).map((clause) => clause || "1");
  return `for ((${clauses.join("; ")}))`;
}

function printWords(list: readonly Word[], separator = " "): string {
  return list.map(printWord).join(separator);
}

/** Bash keeps `$'...'` decoded and `$(...)` parsed, and prints them from that. */
function printWord({ text, parts }: Word): string {
  return parts && /\$['"]|[$<>]\(/.test(text) ? parts.map(printPart).join("") : text;
}

function printPart(part: WordPart): string {
  if (part.type === "AnsiCQuoted")
    return singleQuote(truncateAtNul(decodeEscapes(part.text.slice(2, -1), "ansi", true).text));
  if (part.type === "DoubleQuoted" || part.type === "LocaleString") return `"${part.parts.map(printPart).join("")}"`;
  if (part.type !== "CommandExpansion" && part.type !== "ProcessSubstitution") return part.text;
  if (!part.script || part.script.errors?.length || !/^[$<>]\([^\n]*$/.test(part.text)) return part.text;
  const commands = part.script.commands.map(
    ({ command, background }) => printCommand(command) + (background ? " &" : ";"),
  );
  return `${part.text[0]}(${commands.join(" ").replace(/;$/, "").replace(/^\(/, " (")})`;
}

class Printer {
  /** The bodies of these here-documents go after the line being printed. */
  private readonly pending: HereDoc[] = [];
  /** Bash leaves out the next semicolon after a list that starts with a here-document. */
  private hasPrintedDocument = false;

  printNode(node: Printable, indent: string): string {
    switch (node.type) {
      case "Command": {
        const assignments = node.prefix.filter((item) => item.type === "Assignment");
        const items = [...assignments, ...(node.name ? [node.name] : []), ...node.args];
        const texts = items.map((item) => (item.type === "Word" ? printWord(item) : printAssignment(item)));
        return [...texts, ...this.printRedirections(node.redirects)].join(" ");
      }
      case "Redirected":
        return [this.printNode(node.command, indent), ...this.printRedirections(node.redirects)].join(" ");
      case "Pipeline": {
        const prefixes = node.prefixes.map((prefix) =>
          prefix.type === "Negation" ? "! " : prefix.posix ? "time -p " : "time ",
        );
        const operators = node.operators.map((operator) => (operator === "|" ? "|" : "2>&1 |"));
        return prefixes.join("") + this.printJoined(node.commands, operators, indent);
      }
      case "AndOr":
        return this.printJoined(node.commands, node.operators, indent);
      case "CompoundList":
        return this.printList(node, indent);
      case "BraceGroup":
        return `{ ${this.printBlock(node.body, indent, "")}}`;
      case "Subshell":
        return `( ${this.printList(node.body, indent)}${this.flushHereDocuments()} )`;
      case "If":
        return this.printIf(node, indent);
      case "While":
        return `${node.kind} ${this.printTerminated(node.clause, indent, ";")} do${this.printBlock(node.body, indent)}done`;
      case "For":
      case "ArithmeticFor":
        return `${printHead(node)}${node.type === "For" ? ";" : ""}\n${indent}do${this.printBlock(node.body, indent)}done`;
      case "Case":
        return this.printCase(node, indent);
      case "Function":
        return `function ${this.printDefinition(node, indent)}`;
      case "TestCommand":
        return `[[ ${printTest(node.expression)} ]]`;
      case "ArithmeticCommand":
        return `((${node.body}))`;
      default:
        return node.type.toLowerCase();
    }
  }

  printDefinition({ name, body }: FunctionNode, indent: string): string {
    const isGroup = (body.type === "Redirected" ? body.command : body).type === "BraceGroup";
    const inner = this.printNode(body, isGroup ? indent : indent + INDENT);
    return `${name.text} () \n${indent}${isGroup ? inner : `{ \n${indent}${INDENT}${inner}\n${indent}}`}`;
  }

  flushHereDocuments(): string {
    const bodies = this.pending.splice(0).map(({ operator, body, delimiter }) => {
      return `${operator === "<<-" ? body.text.replace(/^\t+/gm, "") : body.text}${delimiter?.value}\n`;
    });
    return bodies.length > 0 ? `\n${bodies.join("")}` : "";
  }

  private printJoined(commands: readonly Printable[], operators: readonly string[], indent: string): string {
    const link = (index: number): string =>
      index < operators.length ? ` ${operators[index]}${this.flushHereDocuments()} ` : "";
    return commands.map((command, index) => this.printNode(command, indent) + link(index)).join("");
  }

  private printList({ commands }: CompoundList, indent: string): string {
    const texts = commands.map(({ command, background }, index) => {
      const text = this.printNode(command, indent) + (background ? " &" : "");
      if (index === commands.length - 1) return text;
      if (background) return `${text}${this.flushHereDocuments()} `;
      const followsDocument = this.hasPrintedDocument;
      const documents = this.flushHereDocuments();
      this.hasPrintedDocument = documents !== "" && index === 0;
      return `${text}${documents || (followsDocument ? "" : ";")}\n${indent}`;
    });
    return texts.join("");
  }

  private printTerminated(list: CompoundList, indent: string, terminator: string): string {
    return (
      this.printList(list, indent) + (this.flushHereDocuments() || (list.commands.at(-1)?.background ? "" : terminator))
    );
  }

  private printBlock(list: CompoundList, indent: string, terminator = ";"): string {
    return `\n${indent}${INDENT}${this.printTerminated(list, indent + INDENT, terminator)}\n${indent}`;
  }

  private printIf(node: Omit<If, "type">, indent: string): string {
    const start = `if ${this.printTerminated(node.clause, indent, ";")} then${this.printBlock(node.then, indent)}`;
    const [next, ...elif] = node.elif;
    if (!next) return `${start}${node.else ? `else${this.printBlock(node.else, indent)}` : ""}fi`;
    const nested = this.printIf({ ...next, elif, else: node.else }, indent + INDENT);
    return `${start}else\n${indent}${INDENT}${nested};\n${indent}fi`;
  }

  private printCase(node: Case, indent: string): string {
    const inner = indent + INDENT;
    const items = node.items.map(({ pattern, body, terminator }) => {
      const commands = body.commands.length > 0 ? this.printBlock(body, inner, "") : `\n\n${inner}`;
      return `\n${inner}${printWords(pattern, " | ")})${commands}${terminator ?? ";;"}`;
    });
    return `${printHead(node)}${items.join("")}\n${indent}esac`;
  }

  private printRedirections(nodes: readonly Redirection[]): string[] {
    return nodes.map((node) => {
      const { descriptor, operator } = node;
      const fd = descriptor?.type === "FileDescriptorVariable" ? `{${descriptor.name}}` : descriptor?.value;
      if (node.type === "HereDoc") {
        this.pending.push(node);
        return `${fd ?? ""}${operator}${node.delimiter?.quoted ? `'${node.delimiter.value}'` : node.delimiter?.text}`;
      }
      const defaultFd = operator.startsWith("<") ? 0 : 1;
      if (operator.endsWith("&") && !/^(\d+-?|-)$/.test(node.target?.text ?? ""))
        return `${fd === defaultFd ? "" : (fd ?? "")}${operator}${node.target?.text}`;
      if (operator.endsWith("&")) return `${fd ?? defaultFd}${operator}${node.target?.text}`;
      return `${fd === undefined || fd === defaultFd ? "" : fd}${operator} ${node.target?.text}`;
    });
  }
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
