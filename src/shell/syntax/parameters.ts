import { type ParameterExpansionPart, parse } from "unbash";

/** Reads `${_<operation>}` for its operation alone. */
function operationIn(text: string): ParameterExpansionPart["operation"] {
  const command = parse(`\${_${text}}`).commands[0]?.command;
  const part = command?.type === "Command" ? command.name?.parts?.[0] : undefined;
  return part?.type === "ParameterExpansion" ? part.operation : undefined;
}

/** unbash takes the `$!` of `${!:-word}` and `${!-word}` for the sign of indirection. */
export function withLastJobMended(part: ParameterExpansionPart): ParameterExpansionPart {
  if (part.prefix !== "!") return part;
  if (part.parameter === "" && part.operation) return { ...part, prefix: undefined, parameter: "!" };
  // Only plain text is read again, since the tree that was checked holds no substitution for this word.
  const plain = /^\$\{!(-[\w-]*)\}$/.exec(part.text)?.[1];
  return plain ? { ...part, prefix: undefined, parameter: "!", operation: operationIn(plain) } : part;
}

/** `${name~pattern}` and `${name~~pattern}`, which unbash does not know. The pattern must be plain text. */
export function caseSwapOf({ operation }: ParameterExpansionPart): string | undefined {
  return operation?.type === "Unknown" && /^~[^$`'"]*$/.test(operation.operator) ? operation.operator : undefined;
}

export function isBadSubstitution(written: ParameterExpansionPart): boolean {
  const part = withLastJobMended(written);
  const { parameter, prefix, index, operation } = part;
  if (parameter === "" || (prefix === "#" && operation)) return true;
  if (operation?.type === "Unknown" && !caseSwapOf(part)) return true;
  if (operation?.type === "Slice" && operation.offset.text === "" && !operation.length) return true;
  return index !== undefined && (index.text === "" || !/^[A-Za-z_]/.test(parameter));
}
